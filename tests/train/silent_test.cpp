// Training and predicting where a plain answer would be a wrong one.

#include <fmt/core.h>

#include <cmath>

#include "convolt/predictor.hpp"
#include "convolt/run_files.hpp"
#include "convolt/runs.hpp"
#include "formats/file.hpp"
#include "support/files.hpp"
#include "train/pictures.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

class NeverSilent : public NetworkOnDevice {
 protected:
  TempDir dir;
};

void expect_near(const std::vector<float>& a, const std::vector<float>& b) {
  ASSERT_EQ(a.size(), b.size());
  for (std::size_t i = 0; i < a.size(); ++i) EXPECT_NEAR(a[i], b[i], 2e-6) << i;
}

TEST_P(NeverSilent, AccumulatedBatchesMakeOneLargeBatch) {
  // An epoch is 8, 8, 8 and 5 examples, or 16 and 13.
  const Dataset data = toy_data();
  for (const char* weights : {"train.accumulate=1", "train.class_weights=[0.2, 1, 5]"}) {
    const auto model = [&](int batch) {
      return toy_model({weights, "train.schedule=constant", "train.label_smoothing=0.1",
                        fmt::format("train.batch={}", batch),
                        fmt::format("train.accumulate={}", 16 / batch)});
    };
    Network whole = make(model(16));
    train(whole, data);
    Network halves = make(model(8));
    const fs::path folder = make_run_folder(dir / "run");
    train(halves, data, {.folder = folder, .max_steps = 3});
    Network resumed = make(model(8));
    train(resumed, data, {.folder = folder, .resume = true});
    expect_near(all_weights(resumed), all_weights(whole));
  }
}

TEST_P(NeverSilent, ALoopOfOnesOwnWeighsItsBatchesToo) {
  const Examples all = toy_examples(10, 1);
  const auto labels = [&](int first, int count) {
    return std::vector(all.labels.begin() + first, all.labels.begin() + first + count);
  };
  const Model model = toy_model({"train.schedule=constant", "train.class_weights=[0.2, 1, 5]"});
  Network whole = make(model);
  whole.train_step(all.inputs, all.labels);
  Network parts = make(Model(model).set({"train.accumulate=2"}));
  parts.train_step(all.inputs.rows(0, 7), labels(0, 7));
  parts.forward(all.inputs.rows(7, 3));
  parts.backward(labels(7, 3));
  parts.update();
  expect_near(all_weights(parts), all_weights(whole));
}

TEST_P(NeverSilent, AScheduleNeedsAPlanAndEndsWithIt) {
  const Examples batch = toy_examples(8, 1);
  for (const char* key :
       {"train.schedule=cosine", "train.warmup=0.5", "train.groups={schedule: linear}"}) {
    Network network = make(toy_model({"train.schedule=constant", key}));
    const auto step = [&] { network.train_step(batch.inputs, batch.labels); };
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"call plan_training() first"}, step));
    network.forward(batch.inputs);
    network.backward(batch.labels);
    EXPECT_TRUE(
        fails_with(ErrorCode::invalid_argument, {"plan_training"}, [&] { network.update(); }));
    network.plan_training(1, 2);
    network.update();
    step();
    if (key[6] == 'w') continue;
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"all 2 planned steps"}, step));
  }
}

TEST_P(NeverSilent, APredictionThatOverflowsIsAnError) {
  Network network = make(Model::parse(
      "{input: [2], layers: [scale: {factor: 1000}, softmax], train: {precision: f16}}"));
  const Tensor large = Tensor::from<float>({100, 99}, {1, 2});
  const auto is_refused = [](const std::function<void()>& action) {
    return fails_with(ErrorCode::diverged, {"overflows float16", "bf16"}, action);
  };
  EXPECT_TRUE(is_refused([&] { network.predict(large); }));
  EXPECT_TRUE(is_refused([&] { evaluate(network, {large, {0}}); }));
  EXPECT_TRUE(std::isnan(network.predict(Tensor::from<float>({NAN, 1}, {1, 2})).values()[0]));
  const Predictor predictor(std::move(network));
  EXPECT_TRUE(is_refused([&] { predictor.predict(large); }));
  EXPECT_EQ(predictor.predict(Tensor::from<float>({1, 1}, {1, 2})).values()[0], 0.5F);
}

TEST(Reference, SoftmaxOfHugeValuesSumsToOne) {
  Network network(Model::parse("{input: [2], layers: [softmax]}"), Device("ref"));
  EXPECT_EQ(network.predict(Tensor::from<float>({1e20F, 1e20F}, {1, 2})).values()[0], 0.5F);
}

TEST_P(NeverSilent, ARunThatEndsFarFromItsStartHasDiverged) {
  const auto expect_divergence = [&](const Model& model, const Dataset& data, const char* symptom) {
    const fs::path folder = make_run_folder(dir / "run");
    for (int attempt = 0; attempt < 2; ++attempt) {
      Network network = make(model);
      EXPECT_TRUE(fails_with(ErrorCode::diverged, {symptom},
                             [&] { train(network, data, {.folder = folder, .resume = true}); }));
      EXPECT_EQ(read_run(folder).ending, Ending::diverged);
    }
  };
  const std::vector<std::string> linear{"layers=[linear: {features: 3}]", "train.loss=mse",
                                        "train.schedule=constant", "train.momentum=0"};
  expect_divergence(toy_model(linear).set({"train.lr=1"}), toy_data(), "the loss has grown");
  expect_divergence(toy_model(linear).set({"train.lr=1e4", "train.epochs=1", "train.batch=64"}),
                    toy_data(), "the test loss is");
  expect_divergence(toy_model(linear).set({"train.lr=1e30"}), toy_data(), "isn't finite");
  expect_divergence(toy_model({"train.precision=f16", "train.loss_scale={initial: 1e12}"}),
                    toy_data(), "every step overflowed");
}

TEST_P(NeverSilent, ARunThatPausesWhileItsLossScaleSettlesHasNot) {
  // The factor makes the gradients overflow at the default scale.
  const Model model =
      toy_model({"train.precision=f16", "train.batch=1", "train.epochs=1", "train.lr=1e-6",
                 "layers=[linear: {features: 3}, scale: {factor: 64}]"});
  const auto run = [&](const Model& chosen, const TrainingOptions& options) {
    Network network = make(chosen);
    return train(network, toy_data(), options);
  };
  const TrainingResult paused = run(model, {.folder = dir / "run", .max_steps = 1});
  EXPECT_EQ(paused.status.skipped_steps, 1);
  EXPECT_EQ(read_run(dir / "run").ending, Ending::max_steps);
  const TrainingResult resumed = run(model, {.folder = dir / "run", .resume = true});
  EXPECT_EQ(resumed.ending, Ending::finished);
  EXPECT_LT(resumed.status.skipped_steps, resumed.status.steps / 2);

  for (const char* hopeless : {"train.loss_scale=65536", "train.loss_scale={min: 32768}",
                               "train.loss_scale={initial: 1e12}", "layers.1.factor=1e30"}) {
    EXPECT_TRUE(fails_with(ErrorCode::diverged, {"diverged by step 1"}, [&] {
      run(Model(model).set({hopeless}), {.max_steps = 1});
    })) << hopeless;
  }
}

TEST_P(NeverSilent, ARunThatHasOnlyOverfittedHasNot) {
  Dataset data = toy_data();
  for (int& label : data.test.labels) label = (label + 1) % 3;
  Network network = make(toy_model({"train.epochs=100"}));
  EXPECT_GT(train(network, data).test.loss, 4);
}

/// Bars that lie or stand, a little brighter than the noise behind them.
Examples bars(int count, DType dtype) {
  std::mt19937 random(count);
  Examples examples{Tensor({count, 1, 6, 6}, DType::f32)};
  for (int i = 0; i < count; ++i) {
    examples.labels.push_back(i % 2);
    const unsigned bar = random() % 6;
    for (unsigned p = 0; p < 36; ++p) {
      const unsigned level = random() % 20 + ((i % 2 == 0 ? p / 6 : p % 6) == bar ? 100 : 0);
      examples.inputs.values()[i * 36 + p] =
          static_cast<float>(dtype == DType::u16 ? 1950 + level : 2 * level);
    }
  }
  examples.inputs = examples.inputs.to(dtype, Layout::channels_last);
  return examples;
}

TEST_P(NeverSilent, FaintSixteenBitsTrainAsTheirRescalingDoes) {
  for (const char* keys : {"data=", "data={mean: 0.45, std: 0.225}"}) {
    for (const DType dtype : {DType::u8, DType::u16}) {
      const Dataset data{.train = bars(128, dtype), .test = bars(64, dtype), .classes = {"a", "b"}};
      const Model model = Model::parse(R"(
layers: [conv: {channels: 8, kernel: 3}, relu, global_max_pool, flatten, linear: {features: 2}]
train: {epochs: 12, batch: 16, lr: 0.05, momentum: 0.9, augment: {flip: true}})")
                              .set({keys});
      Network network = make(complete(model, data));
      EXPECT_GT(train(network, data).test.accuracy, 0.95) << keys << name_of(dtype);
    }
  }
}

TEST_P(NeverSilent, SixteenBitsReachTheFirstLayer) {
  Network network =
      make(Model::parse("{input: [1, 1, 2], data: {mean: 0.03, std: 0.001}, layers: [relu], train: "
                        "{precision: f32}}"));
  const Tensor values = network.predict(Tensor::from<std::uint16_t>({2000, 2001}, {1, 1, 1, 2}));
  EXPECT_NEAR(values.values()[0], (2000 / 65535.0 - 0.03) / 0.001, 1e-5);
  EXPECT_NEAR(values.values()[1], (2001 / 65535.0 - 0.03) / 0.001, 1e-5);
}

TEST_P(NeverSilent, AResumedRunKeepsItsPatienceAndItsFixedNorms) {
  write_pictures(dir);
  const Model plain = picture_model({"train.precision=f32", "train.loss_scale="});
  const Dataset data = load_pictures(dir, plain);
  Network pretrained = make(complete(plain, data));
  train(pretrained, data, {.folder = dir / "first"});

  const Model frozen =
      complete(plain, data)
          .set({"train.groups={match: '1', frozen: true}", "train.lr=0", "train.epochs=50"});
  Network start = make(frozen);
  start.load_weights(dir / "first" / run_file::weights);
  train(start, data, {.folder = dir / "second", .max_steps = 2, .patience = 2});
  Network resumed = make(frozen);
  const TrainingResult result = train(resumed, data, {.folder = dir / "second", .resume = true});
  EXPECT_EQ(result.ending, Ending::early_stopping);
  EXPECT_EQ(result.epochs.size(), 3);
  EXPECT_EQ(all_weights(resumed), all_weights(pretrained));
}

TEST_P(NeverSilent, WeightsLoadedAfterTheDataKeepTheirOrderOfClasses) {
  write_pictures(dir);
  const Model model = picture_model({"train.precision=f32", "train.loss_scale="});
  const Dataset turned =
      Dataset::load(dir / "data", {.input = model.input(), .class_order = {"r", "b", "g"}});
  Network trained = make(complete(model, turned));
  const double loss = train(trained, turned, {.folder = dir / "run"}).test.loss;

  const Dataset sorted = load_pictures(dir, model);
  Network network = make(complete(model, sorted));
  network.load_weights(dir / "run" / run_file::weights);
  EXPECT_NEAR(evaluate(network, sorted.test).loss, loss, 1e-6);
  const ClassReport expected = evaluate_by_class(trained, turned.test);
  const ClassReport found = evaluate_by_class(network, sorted.test);
  EXPECT_EQ(found.classes.at(1).examples, 3);
  EXPECT_EQ(found.classes.at(1).guesses.at(1), expected.classes.at(2).guesses.at(2));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"another order", "follow_weights"},
                         [&] { train(network, sorted); }));
}

TEST_P(NeverSilent, ARunLeavesAloneTheNextOneThatTakesItsName) {
  const Dataset data = toy_data();
  for (const bool renames : {true, false}) {
    const fs::path folder = dir / (renames ? "renamed" : "removed");
    std::string next_weights;
    const auto replace_run = [&](const EpochResult& epoch) {
      if (epoch.epoch != 1) return;
      if (renames) fs::rename(folder, dir / "elsewhere");
      for (std::error_code busy; fs::exists(folder);) fs::remove_all(folder, busy);
      Network next = make(toy_model({"train.seed=9"}));
      train(next, data, {.folder = folder});
      next_weights = read_file(folder / run_file::weights);
    };
    Network network = make(toy_model());
    const TrainingResult result = train(network, data, {.folder = folder, .on_epoch = replace_run});
    EXPECT_EQ(read_file(folder / run_file::weights), next_weights);
    EXPECT_EQ(result.folder, dir / (renames ? "elsewhere" : "removed-rescued-1"));
    EXPECT_EQ(read_run(result.folder).ending, Ending::finished);
    Network stored = Network::load(result.folder, device());
    EXPECT_EQ(all_weights(stored), all_weights(network));
    EXPECT_EQ(count_overlap(stored.model(), data.train), 29);
  }
}

TEST_P(NeverSilent, OfManyShortEpochsTheBestIsStillSaved) {
  const Dataset data = toy_data(8);
  const auto model = [](int epochs) {
    return toy_model(
        {fmt::format("train.epochs={}", epochs), "train.schedule=constant", "train.lr=0.01"});
  };
  Network network = make(model(400));
  // The steps after this epoch undo what has been learnt.
  const auto spoil = [&](const EpochResult& epoch) {
    if (epoch.epoch == 301) network.set_parameter("2.weight", Tensor({3, 8}));
  };
  const TrainingResult result = train(network, data, {.folder = dir / "run", .on_epoch = spoil});
  ASSERT_GT(result.best.value_or(EpochResult()).epoch, 200);
  EXPECT_EQ(read_run(dir / "run").epochs.size(), 400);
  network.load_weights(dir / "run" / run_file::best);
  EXPECT_EQ(evaluate(network, data.test).loss, result.best.value_or(EpochResult()).held_out.loss);
}

INSTANTIATE_TEST_SUITE_P(On, NeverSilent, testing::Values("cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
