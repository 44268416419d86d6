#include <algorithm>
#include <random>

#include "convolt/image.hpp"
#include "convolt/network.hpp"
#include "ops/rect.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

using KeptBoxes = DeviceTest;
INSTANTIATE_TEST_SUITE_P(On, KeptBoxes, testing::Values("ref", "cpu", "cuda"), by_device);

/// The definition, for an output of (4 + classes) × points and an image at half of its scale.
std::vector<Box> by_definition(const Tensor& output, const Frame& frame, double threshold) {
  const int64_t points = output.shape().back();
  const auto at = [&](int64_t row, int64_t point) { return output.values()[row * points + point]; };
  std::vector<Box> all;
  for (int label = 0; label < output.size() / points - 4; ++label) {
    for (int64_t p = 0; p < points; ++p) {
      const Rect rect = Rect{at(0, p) / 2, at(1, p) / 2, at(2, p) / 2, at(3, p) / 2}.within(
          {0, 0, static_cast<float>(frame.width), static_cast<float>(frame.height)});
      if (at(4 + label, p) > static_cast<float>(threshold) && rect.area() > 0)
        all.push_back({rect.x0, rect.y0, rect.x1, rect.y1, label, {}, at(4 + label, p)});
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Box::score);
  std::vector<Box> kept;
  for (const Box& box : all) {
    const auto hides_it = [&](const Box& other) {
      return other.label == box.label && Rect{other.x0, other.y0, other.x1, other.y1}.iou(
                                             {box.x0, box.y0, box.x1, box.y1}) > 0.65F;
    };
    if (std::ranges::none_of(kept, hides_it)) kept.push_back(box);
  }
  return kept;
}

std::vector<std::array<double, 6>> numbers_of(const std::vector<Box>& boxes) {
  std::vector<std::array<double, 6>> rows;
  rows.reserve(boxes.size());
  for (const Box& box : boxes)
    rows.push_back({box.x0, box.y0, box.x1, box.y1, static_cast<double>(box.label), box.score});
  return rows;
}

// The black part of the input has equal scores, and a threshold of 0 leaves more boxes than a
// program usually has room for.
TEST_P(KeptBoxes, AreThoseOfTheDefinition) {
  Network network(Model::parse(R"(task: detect
input: [3, 96, 144]
classes: 12
layers:
  - scale: {factor: 6}
  - conv: {name: a, channels: 16, kernel: 4, stride: 4}
  - max_pool: {name: b, kernel: 2}
  - detect: {from: [a, b, a]}
train: {precision: f32})"),
                  device(), {.tuning = Tuning::off});
  std::vector<std::uint8_t> pixels(72 * 41 * 3);
  std::ranges::generate(pixels, std::minstd_rand(1));
  const Frame frame{pixels.data(), 72, 41};
  const Tensor output = network.predict(load_image(frame, network.model()));
  for (const double threshold : {0.0, 0.01, 1.0}) {
    const std::vector<Box> expected = by_definition(output, frame, threshold);
    EXPECT_EQ(numbers_of(network.infer_frame(frame, {.threshold = threshold}).boxes),
              numbers_of(expected));
    EXPECT_EQ(expected.empty(), threshold == 1);
    if (threshold == 0) {
      EXPECT_GT(std::ranges::count(expected, 0, &Box::label), 4096 / 12);
    }
  }
}

}  // namespace
}  // namespace convolt::test
