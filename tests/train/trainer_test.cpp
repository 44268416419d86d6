#include <cmath>

#include "train/toy.hpp"

namespace convolt::test {
namespace {

using Training = NetworkOnDevice;
INSTANTIATE_TEST_SUITE_P(On, Training, testing::Values("ref", "cpu", "cuda"), by_device);

TEST_P(Training, TakesTheStepsOfAHandWrittenLoop) {
  const Dataset data = toy_data();
  // The trainer drops these two gradients in turn, once their rates are 0.
  const Model model =
      toy_model({"train.shuffle=false",
                 "train.groups=[{match: 0.weight, epochs: 1}, {match: 2.bias, epochs: 2}]"});
  Network trained = make(model);
  const TrainingResult result = train(trained, data);

  Network stepped = make(model);
  stepped.plan_training(3, 4);
  double loss = 0;
  for (int step = 0; step < 12; ++step) {
    const int first = step % 4 * 8;
    const int count = std::min(8, 29 - first);
    const auto labels = data.train.labels.begin() + first;
    loss += count * stepped.train_step(data.train.inputs.rows(first, count),
                                       std::vector(labels, labels + count));
  }
  EXPECT_EQ(result.status.steps, 12);
  EXPECT_NEAR(result.train_loss, loss / (3 * 29), 1e-6);
  const std::vector<float> expected = all_weights(stepped);
  const std::vector<float> found = all_weights(trained);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-6) << i;
}

TEST_P(Training, SeesEveryExampleOnceInAnEpoch) {
  const Dataset data = toy_data();
  for (const std::string batch : {"1", "8", "29", "100"}) {
    Network network = make(toy_model({"train.lr=0", "train.batch=" + batch}));
    const TrainingResult result = train(network, data);
    ASSERT_EQ(result.epochs.size(), 3);
    for (const EpochResult& epoch : result.epochs) {
      EXPECT_NEAR(epoch.train_loss, evaluate(network, data.train).loss, 1e-6) << batch;
    }
  }
}

TEST_P(Training, LearnsInEveryPrecision) {
  for (const std::string precision : {"f32", "f16", "bf16"}) {
    Network network = make(toy_model({"train.precision=" + precision}));
    const TrainingResult result = train(network, toy_data(200));
    EXPECT_EQ(result.test.accuracy, 1) << precision;
    EXPECT_LT(result.epochs.back().train_loss, result.epochs.front().train_loss / 2);
  }
}

TEST_P(Training, CarriesOnFromAStopToTheSameBits) {
  const Dataset data = toy_data();
  const Model model = toy_model({"layers.1=dropout"});
  Network unbroken = make(model);
  train(unbroken, data);

  Network stopped = make(model);
  EXPECT_EQ(train(stopped, data, {.max_steps = 6}).status.steps, 6);
  EXPECT_NE(all_weights(stopped), all_weights(unbroken));
  EXPECT_EQ(train(stopped, data, {.max_steps = 1000}).status.steps, 12);
  EXPECT_EQ(all_weights(stopped), all_weights(unbroken));
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_argument, {"all 12 steps"}, [&] { train(stopped, data); }));
}

TEST_P(Training, LeavesOutALastBatchOfOneOnlyForBatchNorm) {
  Network plain = make(toy_model());
  Network normalised = make(toy_model({"layers.1=batch_norm"}));
  EXPECT_EQ(train(plain, toy_data(17)).status.steps, 3 * 3);
  EXPECT_EQ(train(normalised, toy_data(17)).status.steps, 3 * 2);
}

TEST_P(Training, MirrorsEachImageInEveryOtherEpoch) {
  // The loss of an image of (1 or -1, 0) is 1 if it is mirrored, and else 0.
  const int count = 50;
  Examples examples{Tensor({count, 1, 1, 2})};
  examples.targets = Tensor({count, 1});
  for (int i = 0; i < count; ++i) examples.inputs.values()[2 * i] = i % 2 == 0 ? 1 : -1;
  Network network = make(Model::parse(R"(
input: [1, 1, 2]
layers: [flatten, linear: {features: 1, bias: false}]
train: {epochs: 4, batch: 8, lr: 0, loss: mse, precision: f32, augment: {flip: alternate}})"));
  network.set_parameter("1.weight", Tensor::from<float>({0, 1}, {1, 2}));
  const std::vector<EpochResult> epochs = train(network, {.train = examples}).epochs;
  EXPECT_NEAR(epochs[0].train_loss, 0.5, 0.25);
  for (int i = 1; i < 4; ++i) EXPECT_NEAR(epochs[i].train_loss, 1 - epochs[i - 1].train_loss, 1e-6);
}

TEST_P(Training, ScoresTheWeightedMeanOfSixViews) {
  Network network = make(Model::parse(R"(
input: [1, 3, 3]
layers: [flatten]
train: {loss: mse, precision: f32, test_augment: {flip: true, shift: 1}})"));
  // A 16 in the centre gives 8 there from the image and its mirror. Each of the four shifted views
  // adds 2 to a corner, and by reflection to the three others.
  Examples examples{Tensor::from<float>({0, 0, 0, 0, 16, 0, 0, 0, 0}, {1, 1, 3, 3})};
  examples.targets = Tensor::from<float>({8, 0, 8, 0, 8, 0, 8, 0, 8}, {1, 9});
  EXPECT_EQ(evaluate(network, examples).loss, 0);
}

/// Images of noise that are their own targets.
Dataset self_portraits() {
  Examples examples{toy_examples(29 * 8, 1).inputs.reshape({29, 2, 4, 4})};
  examples.targets = examples.inputs;
  return {.train = examples, .test = examples};
}

Model copier(const std::string& train) {
  return Model::parse("{input: [2, 4, 4], layers: [conv: {channels: 2, kernel: 1}], train: {" +
                      train + ", loss: mse, epochs: 2, batch: 8, precision: f32}}");
}

TEST_P(Training, MovesTargetsWithTheirImages) {
  Network network = make(copier("init: identity, lr: 0, augment: {flip: alternate, shift: 2}"));
  network.set_parameter("0.bias", Tensor::from<float>({0.5, -0.5}, {2}));
  const TrainingResult result = train(network, self_portraits());
  EXPECT_NEAR(result.train_loss, 0.25, 1e-6);
  EXPECT_NEAR(result.test.loss, 0.25, 1e-6);
  EXPECT_TRUE(std::isnan(result.test.accuracy));
}

TEST(Trainer, RefusesChangesThatTargetsCannotFollow) {
  const auto refuses = [](const Model& model, const Dataset& data, std::string_view part) {
    Network network(model, Device("ref"));
    return fails_with(ErrorCode::invalid_model, {part}, [&] { train(network, data); });
  };
  Dataset data = self_portraits();
  EXPECT_TRUE(refuses(copier("test_augment: {flip: true}"), data, "test_augment"));
  data.train.inputs = data.train.inputs.to(DType::u8);
  EXPECT_TRUE(refuses(copier("augment: {resized_crop: [0.5, 1]}"), data, "can't crop targets"));
  data.train.targets = Tensor({29, 2, 2, 2});
  EXPECT_TRUE(refuses(copier("augment: {shift: 1}").set({"layers.0.kernel=3"}), data, "2x2x2"));
}

TEST(Trainer, ScoresTheValidationSplitEachEpochAndTheTestSplitAtTheEnd) {
  Dataset data = toy_data();
  data.validation = toy_examples(7, 3);
  Network network(toy_model(), Device("ref"));
  const TrainingResult result = train(network, data);
  EXPECT_EQ(result.epochs.back().held_out.loss, evaluate(network, data.validation).loss);
  EXPECT_EQ(result.test.loss, evaluate(network, data.test).loss);
}

TEST(Trainer, ReportsProgressAndEachEpoch) {
  Network network(toy_model(), Device("ref"));
  std::vector<std::int64_t> epoch_ends;
  TrainingProgress last;
  train(network, toy_data(),
        {.max_steps = 10,
         .on_progress =
             [&](const TrainingProgress& now) {
               EXPECT_GT(now.step, last.step);
               last = now;
             },
         .on_epoch = [&](const EpochResult& epoch) { epoch_ends.push_back(epoch.status.steps); }});
  EXPECT_EQ(epoch_ends, (std::vector<std::int64_t>{4, 8}));
  EXPECT_EQ(last.epoch, 3);
  EXPECT_EQ(last.step, 10);
  EXPECT_EQ(last.last_step, 10);
  EXPECT_EQ(last.seconds_left, 0);
}

TEST(Trainer, RefusesBadTestLabelsBeforeTheFirstStep) {
  Dataset data = toy_data();
  data.test = toy_examples(2000, 2);
  data.test.labels.back() = 3;
  Network network(toy_model(), Device("ref"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"example 1999 has the label 3"},
                         [&] { train(network, data); }));
  EXPECT_EQ(network.status().steps, 0);
}

TEST(Complete, TakesFromTheDataWhatTheModelLeavesOpen) {
  // Two images of 1×2 pixels: the first channel is half black and half white, the second is grey.
  const Dataset data{
      .train = {Tensor::from<std::uint8_t>({0, 255, 51, 51, 255, 0, 51, 51}, {2, 2, 1, 2}), {0, 1}},
      .classes = {"no", "yes"}};
  Model model = Model::parse("{classes: 7, layers: [flatten, linear: {features: classes}]}");
  const Model completed = complete(model, data);
  EXPECT_EQ(completed.input(), (Shape{2, 1, 2}));
  EXPECT_EQ(completed.class_names(), data.classes);
  EXPECT_EQ(completed.normalization().mean, (std::vector{0.5, 0.2}));
  EXPECT_EQ(completed.normalization().std, (std::vector{0.5, 1.0}));

  model.normalization().mean = {0.1};
  EXPECT_EQ(complete(model, data).normalization().mean, std::vector{0.1});
  EXPECT_TRUE(complete(toy_model(), toy_data()).normalization().mean.empty());
}

}  // namespace
}  // namespace convolt::test
