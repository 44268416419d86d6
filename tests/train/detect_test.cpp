#include <numeric>

#include "core/sampling.hpp"
#include "ir/operands.hpp"
#include "ops/loss/box_loss.hpp"
#include "session/values.hpp"
#include "train/toy.hpp"

namespace convolt::test {
namespace {

using Detecting = NetworkOnDevice;

/// Its input holds the logits of 2 classes at 4×4 points, and so does its pool at 2×2.
Model bare_detector() {
  return Model::parse(R"(
task: detect
input: [6, 4, 4]
layers: [avg_pool: {name: coarse, kernel: 2}, detect: {from: [input, coarse]}]
data: {max_boxes: 3}
train: {precision: f32})");
}

Tensor box_rows(const std::vector<float>& values) {
  return Tensor::from(values, {1, std::ssize(values) / 6, 6});
}

/// Each image has a bright box on black, which is in its first channel or its second.
Examples bright_boxes(int count, unsigned seed) {
  std::mt19937 random(seed);
  Examples examples{.inputs = Tensor({count, 2, 24, 32}), .targets = Tensor({count, 1, 6})};
  for (int64_t n = 0; n < count; ++n) {
    const std::array<int, 5> at{static_cast<int>(random() % 18), static_cast<int>(random() % 12),
                                static_cast<int>(8 + random() % 6),
                                static_cast<int>(6 + random() % 6), static_cast<int>(n % 2)};
    std::ranges::copy(std::array{at[0], at[1], at[0] + at[2], at[1] + at[3], at[4]},
                      &examples.targets.values()[n * 6]);
    for (int y = at[1]; y < at[1] + at[3]; ++y)
      std::fill_n(&examples.inputs.values()[((n * 2 + at[4]) * 24 + y) * 32 + at[0]], at[2], 1);
  }
  return examples;
}

TEST_P(Detecting, DecodesBoxesAndSuppressesThoseOfTheSameClass) {
  Tensor logits({1, 6, 4, 4});
  const auto set = [&](int channel, int point, float value) {
    logits.values()[channel * 16 + point] = value;
  };
  // Three points give the box from (0, 0) to (3, 3); the last has the other class.
  set(4, 5, 8);
  set(4, 6, 7);
  set(5, 6, 6);
  set(0, 6, std::log(1.5F));
  set(2, 6, std::log(0.5F));
  const std::vector<Box> boxes = make(bare_detector()).infer(logits).at(0).boxes;
  ASSERT_EQ(boxes.size(), 2);
  for (const Box& box : boxes)
    EXPECT_LT(relative_error({box.x0, box.y0, box.x1, box.y1}, {0, 0, 3, 3}), 1e-5);
  EXPECT_NEAR(boxes[0].score, 0.880797, 1e-5);
  EXPECT_NEAR(boxes[1].score, 0.5, 1e-5);
  EXPECT_EQ(boxes[1].name, "1");
}

TEST_P(Detecting, LearnsNothingOfAClassWithinItsCrowd) {
  Network network = make(bare_detector());
  const auto slopes = [&](const Tensor& rows) {
    network.forward(Tensor({1, 6, 4, 4}));
    EXPECT_GT(network.backward(rows), 0);
    return values_of(network.input_gradient());
  };
  const std::vector<float> empty = slopes(box_rows({0, 0, 0, 0, -1, 0}));
  const std::vector<float> crowded = slopes(box_rows({0, 0, 4, 2, 1, 1}));
  for (int i = 0; i < 96; ++i) {
    EXPECT_EQ(empty[i] > 0, i >= 64) << i;
    EXPECT_EQ(crowded[i], i >= 80 && i < 88 ? 0 : empty[i]) << i;
  }
}

TEST_P(Detecting, LearnsFromMosaics) {
  const Dataset data{.train = bright_boxes(32, 1), .test = bright_boxes(12, 2)};
  const Model model = Model::parse(R"(
task: detect
layers:
  - conv: {channels: 8, kernel: 4, stride: 4}
  - relu
  - conv: {channels: 16, kernel: 5, padding: 2}
  - relu
  - conv: {name: fine, channels: 6, kernel: 1}
  - avg_pool: {name: coarse, kernel: 2}
  - detect: {from: [fine, coarse]}
train: {epochs: 40, batch: 4, optimizer: adamw, lr: 0.01, schedule: cosine, evaluate_every: 0,
        augment: {mosaic: 0.5, flip: true, vertical_flip: true, scale: [0.9, 1.1], shift: 2}})");
  Network network = make(complete(model, data));
  const Evaluation score = train(network, data).test;
  EXPECT_GT(score.metrics.at("map50"), 0.95);
  EXPECT_GT(score.metrics.at("map"), 0.65);
}

INSTANTIATE_TEST_SUITE_P(On, Detecting, testing::Values("cpu", "cuda"), by_device);

TEST(Detect, TheLossHasTheSlopesOfItsDifferences) {
  const PyramidSettings settings{{4, 4, 2, 2}};
  const TensorType all{DType::f32, {1, 6, 4}, Layout::channels_first};
  const Problem problem{&box_loss_op,
                        settings,
                        {all, {DType::f32, {1, BoxRow::floats}}},
                        {{DType::f32, {1, 1, 4}}, all}};
  for (int seed = 0; seed < 20; ++seed) {
    Tensor logits = uniform(all.shape, -2.5, 1, Random(seed, RandomUse::filler));
    BoxRow box{{0.6F, 0.3F, 3.3F, 3.9F}, 1, 0};
    std::array<float, 4> owners{0, -1, 0, 0};
    std::array<float, 4> targets{0.8F, 0, 0.3F, 1};
    std::array<float, 4> losses{};
    std::array<float, 24> slopes{};
    float weight = 2;
    StepState state;
    const auto loss = [&] {
      Operands::run(
          problem,
          std::array<void*, 6>{logits.data(), &box, owners.data(), targets.data(), &weight, &state},
          std::array<void*, 2>{losses.data(), slopes.data()});
      return std::accumulate(losses.begin(), losses.end(), 0.0);
    };
    int wrong = 0;
    for (int i = 0; float& logit : logits.values()) {
      constexpr float step = 0.004F;
      logit += step;
      const double above = loss();
      logit -= 2 * step;
      const double below = loss();
      logit += step;
      const double middle = loss();
      // At a kink, the slope lies between those of the two sides.
      const auto [least, most] = std::minmax({(above - middle) / step, (middle - below) / step});
      wrong += slopes[i] < least - 2e-3 || slopes[i] > most + 2e-3 ? 1 : 0;
      ++i;
    }
    EXPECT_EQ(wrong, 0) << seed;
  }
}

TEST(Detect, RefusesWhatItCannotLearnFrom) {
  const auto step = [](const Model& model, const std::vector<float>& rows) {
    return [=] { Network(model, Device("ref")).train_step(Tensor({1, 6, 4, 4}), box_rows(rows)); };
  };
  const std::vector<float> box{0, 0, 2, 2, 1, 0};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"the label 2"},
                         step(bare_detector(), {0, 0, 2, 2, 2, 0})));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"from (3, 0) to (2, 2)"},
                         step(bare_detector(), {3, 0, 2, 2, 0, 0})));
  EXPECT_TRUE(fails_with(
      ErrorCode::invalid_data, {"has 2 boxes", "data.max_boxes"},
      step(bare_detector().set({"data.max_boxes=1"}), {0, 0, 2, 2, 1, 0, 1, 1, 3, 3, 0, 0})));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"'rotate' can't change boxes"},
                         step(bare_detector().set({"train.augment.rotate=5"}), box)));
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_model, {"--backbone"},
                 step(Model::parse("task: detect\ninput: [6, 4, 4]\nlayers: [relu]"), box)));
}

}  // namespace
}  // namespace convolt::test
