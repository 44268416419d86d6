#include <cmath>

#include "train/toy.hpp"

namespace convolt::test {
namespace {

using Scoring = NetworkOnDevice;
INSTANTIATE_TEST_SUITE_P(On, Scoring, testing::Values("ref", "cpu", "cuda"), by_device);

/// Its scores are its inputs, until the last layer.
Model pass_through(const std::string& last_layer = "flatten") {
  return Model::parse("{input: [2], classes: [cat, dog], train: {precision: f32}, layers: [" +
                      last_layer + "]}");
}

/// Ten examples that score (1, 0), of which only the last has the second label.
Examples nine_of_ten() {
  Examples examples{Tensor({10, 2}), std::vector(10, 0)};
  for (int i = 0; i < 10; ++i) examples.inputs.values()[2 * i] = 1;
  examples.labels.back() = 1;
  return examples;
}

TEST_P(Scoring, CountsEveryExampleOnceAtAnyBatchSize) {
  Network network = make(pass_through());
  for (const int batch : {0, 1, 3, 10, 64}) {
    const Evaluation score = evaluate(network, nine_of_ten(), batch);
    EXPECT_EQ(score.examples, 10);
    EXPECT_EQ(score.accuracy, 0.9);
    EXPECT_NEAR(score.loss, std::log(1 + std::exp(1.0)) - 0.9, 1e-12);
  }
}

TEST_P(Scoring, AppliesALastSoftmaxOnce) {
  for (const char* last_layer : {"flatten", "softmax", "log_softmax"}) {
    Network network = make(pass_through(last_layer));
    const Examples examples = nine_of_ten();
    EXPECT_NEAR(evaluate(network, examples).loss, std::log(1 + std::exp(1.0)) - 0.9, 1e-6);
    const auto guesses = best_classes(network.model(), network.predict(examples.inputs));
    EXPECT_NEAR(guesses.at(9).at(0).probability, 1 / (1 + std::exp(-1.0)), 1e-6) << last_layer;
  }
}

TEST_P(Scoring, GivesTopFiveAndTheConfusionMatrix) {
  Network network = make(Model::parse("{input: [7], train: {precision: f32}, layers: [flatten]}"));
  // Class 3 comes first, and of the tied 0 and 1, only 0 is among the best five.
  const std::vector<float> scores{2, 2, 5, 9, 4, 3, 0};
  Examples examples{Tensor({6, 7}), {3, 3, 0, 1, 6, 3}};
  for (int i = 0; i < 42; ++i) examples.inputs.values()[i] = scores[i % 7];
  examples.inputs.values()[5 * 7 + 6] = 10;

  const ClassReport report = evaluate_by_class(network, examples, 4);
  EXPECT_EQ(report.overall.accuracy, 2.0 / 6);
  EXPECT_EQ(report.overall.top5_accuracy, 4.0 / 6);
  using Row = std::map<int, std::int64_t>;
  EXPECT_EQ(report.classes.at(3).guesses, (Row{{3, 2}, {6, 1}}));
  EXPECT_EQ(report.classes.at(3).accuracy, 2.0 / 3);
  EXPECT_EQ(report.classes.at(6).guesses, (Row{{3, 1}}));
  EXPECT_EQ(report.classes.at(6).accuracy, 0);
  EXPECT_EQ(report.classes.at(2).examples, 0);
  EXPECT_TRUE(std::isnan(report.classes.at(2).accuracy));
}

TEST_P(Scoring, KeepsItsPlaceAcrossChunksOfResults) {
  constexpr int classes = 40'000;  // So that a chunk is a few batches.
  Network network =
      make(Model::parse("{input: [40000], train: {precision: f32}, layers: [flatten]}"));
  Examples examples{Tensor({61, classes})};
  for (int i = 0; i < 61; ++i) {
    examples.inputs.values()[i * classes + i] = 1;
    examples.labels.push_back(i);
  }
  examples.labels.back() = 0;
  EXPECT_EQ(evaluate(network, examples, 8).accuracy, 60.0 / 61);
}

TEST(Evaluation, ScoresOfNaNAreNeverRight) {
  Network network(pass_through(), Device("ref"));
  const Evaluation score = evaluate(network, {Tensor::from<float>({NAN, 0, 1, 0}, {2, 2}), {0, 0}});
  EXPECT_EQ(score.accuracy, 0.5);
  EXPECT_TRUE(std::isnan(score.loss));
}

TEST(Evaluation, OfNothingIsNaN) {
  Network network(pass_through(), Device("ref"));
  const Evaluation score = evaluate(network, {});
  EXPECT_EQ(score.examples, 0);
  EXPECT_TRUE(std::isnan(score.accuracy));
}

TEST(Evaluation, RefusesWhatDoesNotFit) {
  Network network(pass_through(), Device("ref"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"example 1 has the label 2"}, [&] {
    evaluate(network, {Tensor({2, 2}), {0, 2}});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"1 labels", "2x2"}, [&] {
    evaluate(network, {Tensor({2, 2}), {0}});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"net.yaml:2", "gives 2x3x3"}, [] {
    check_classifier(Model::parse("input: [2, 3, 3]\nlayers: [relu]", "net.yaml"));
  }));
}

TEST(BestClasses, ComeBestFirstInAnyTypeOfTensor) {
  Model model = pass_through();
  model.set_input({4});
  const auto guesses = best_classes(model, Tensor::from<double>({1, 3, 1, 2}, {1, 4}), 9);
  std::vector<std::string> names;
  double total = 0;
  for (const Guess& guess : guesses.at(0)) {
    names.push_back(guess.name);
    total += guess.probability;
  }
  EXPECT_EQ(names, (std::vector<std::string>{"dog", "3", "cat", "2"}));
  EXPECT_NEAR(total, 1, 1e-12);
}

}  // namespace
}  // namespace convolt::test
