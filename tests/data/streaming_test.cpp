#include <fmt/core.h>

#include <atomic>
#include <cmath>

#include "convolt/files.hpp"
#include "convolt/image.hpp"
#include "data/example_reader.hpp"
#include "data/prefetcher.hpp"
#include "data/training_reader.hpp"
#include "data_dir.hpp"

namespace convolt::test {
namespace {

/// Grey, and brighter by 1 with each column.
std::string ramp(int width, int height) {
  std::string file = fmt::format("P5 {} {} 255\n", width, height);
  for (int i = 0; i < width * height; ++i) file += static_cast<char>(i % width);
  return file;
}

void expect_same_when_streamed(const DataDir& dir, DataOptions options) {
  const Dataset resident = dir.load(options);
  options.memory_budget = 1;
  const Dataset streamed = dir.load(options);
  for (const auto split : {&Dataset::train, &Dataset::test}) {
    const Examples& a = resident.*split;
    const Examples& b = streamed.*split;
    EXPECT_FALSE(a.is_streamed());
    ASSERT_TRUE(b.is_streamed());
    EXPECT_EQ(b.labels, a.labels);
    EXPECT_EQ(b.read(0, b.size()).shape(), a.inputs.shape());
    EXPECT_EQ(values_of(b.read(0, b.size())), values_of(a.inputs));
    EXPECT_EQ(measure_normalization(b).std, measure_normalization(a.inputs).std);
  }
}

TEST(StreamedSet, HasTheExamplesOfAResidentOne) {
  const DataDir dir;
  for (int i = 0; i < 20; ++i) dir.image(fmt::format("{}/{}.pgm", i % 3, i), 10 * i);
  expect_same_when_streamed(dir, {});
  dir.write("2/colour.ppm", "P3 1 1 255 1 2 3");
  expect_same_when_streamed(dir, {});
  dir.write("1/wide.pgm", ramp(30, 7));
  EXPECT_TRUE(dir.refuses({"wide.pgm", "give the model an input"}, {.memory_budget = 1}));
  expect_same_when_streamed(dir, {.input = {3, 4, 4}, .crop = 0.5});
  dir.write("0/cut.pgm", "P5 9 9 255 ");
  EXPECT_TRUE(dir.refuses({"cut.pgm", "cut short"}, {.input = {1, 2, 2}, .memory_budget = 1}));
  expect_same_when_streamed(dir, {.input = {1, 2, 2}, .skip_unreadable = true});
}

TEST(StreamedSet, ConvertsArraysBatchByBatch) {
  const DataDir dir;
  Tensor images({20, 5, 6, 3}, DType::u8);
  for (int i = 0; i < images.size(); ++i) images.values<std::uint8_t>()[i] = i * i % 251;
  save_npy(dir / "train_x.npy", images);
  save_npy(dir / "train_y.npy", Tensor({20}, DType::i32));
  expect_same_when_streamed(dir, {.input = {3, 9, 9}, .crop = 0.9});
}

TEST(StreamedSet, IsChosenOnlyPastTheBudget) {
  const DataDir dir;
  for (int i = 0; i < 10; ++i) dir.image(fmt::format("a/{}.pgm", i), i);
  EXPECT_FALSE(dir.load({.input = {1, 2, 2}, .memory_budget = 40}).train.is_streamed());
  EXPECT_TRUE(has_note(dir.load({.input = {1, 2, 2}, .memory_budget = 39}), "streamed"));
}

TEST(CentreCrop, IsWhatResizingAndThenCuttingLeaves) {
  const DataDir dir;
  std::string file = "P5 61 43 255\n";
  for (int i = 0; i < 61 * 43; ++i) file += static_cast<char>(i * i % 251);
  const auto path = dir.write("noise", file);
  // torchvision's Resize(16) makes this 22×16, and its CenterCrop(14) starts at column 4, row 1.
  const Ints resized = values_of(load_image(path, {1, 16, 22}, 0));
  const Ints cropped = values_of(load_image(path, {1, 14, 14}, 0.875));
  for (int i = 0; i < 14 * 14; ++i) {
    ASSERT_NEAR(cropped[i], resized[(i / 14 + 1) * 22 + i % 14 + 4], 1) << i;
  }
  EXPECT_EQ(values_of(load_image(dir.write("thin", ramp(201, 1)), {1, 1, 1}, 1)), Ints{100});
}

TEST(RandomCrop, StaysInsideWithTheAreaAndShapeAskedFor) {
  const RandomCrop crop{{0.1, 0.5}, 7, 2};
  double mean_area = 0;
  double mean_centre = 0;
  for (int i = 0; i < 2000; ++i) {
    const PixelRect r = crop.pick(i, {500, 400, 3});
    ASSERT_TRUE(r.left >= 0 && r.top >= 0 && r.left + r.width <= 500 && r.top + r.height <= 400);
    ASSERT_NEAR(r.width * r.height / 200'000.0, 0.3, 0.205);
    ASSERT_NEAR(std::log(1.0 * r.width / r.height), 0, std::log(4.0 / 3) + 0.01);
    mean_area += r.width * r.height / 200'000.0 / 2000;
    mean_centre += (r.left + r.width / 2.0) / 2000;
  }
  EXPECT_NEAR(mean_area, 0.3, 0.01);
  EXPECT_NEAR(mean_centre, 250, 7);
  EXPECT_NE(crop.pick(0, {500, 400, 3}), (RandomCrop{crop.area, 7, 3}.pick(0, {500, 400, 3})));
  EXPECT_EQ(crop.pick(0, {1000, 3, 3}), (PixelRect{498, 0, 4, 3}));
}

TEST(RandomCrop, IsCutFromTheOriginalImage) {
  const DataDir dir;
  dir.write("train/a/0.pgm", ramp(200, 200));
  dir.image("test/a/0.pgm", 0);
  // The resident image shows only the columns around 100.
  const Dataset data = dir.load({.input = {1, 1, 1}, .crop = 0.05});
  for (std::uint64_t epoch = 0; epoch < 20; ++epoch) {
    const RandomCrop crop{{0.01, 0.1}, 0, epoch};
    const PixelRect region = crop.pick(0, {200, 200, 1});
    std::uint8_t pixel = 0;
    TrainingReader(data.train, {.augment = {.resized_crop = crop.area}})
        .read(static_cast<std::int64_t>(epoch), 0, &pixel, nullptr);
    EXPECT_NEAR(pixel, region.left + (region.width - 1) / 2.0, 0.51);
  }
}

TEST(Prefetcher, DeliversInOrderAndNeverOvertakesItsRing) {
  for (const int batch : {1, 7, 64, 200}) {
    std::vector<std::byte> ring(2 * batch);
    std::atomic<int> released = 0;
    Prefetcher prefetcher(ring, {150, batch, 1}, [&](std::int64_t row, std::byte* target) {
      EXPECT_LT(row, released + 2 * batch);
      *target = static_cast<std::byte>(row);
    });
    for (int row = 0; row < 150; prefetcher.pop()) {
      for (const std::byte value : prefetcher.front()) ASSERT_EQ(static_cast<int>(value), row++);
      released = row;
    }
    EXPECT_FALSE(prefetcher.is_ready());
  }
}

TEST(Prefetcher, DeliversTheBatchesBeforeAFailure) {
  std::vector<std::byte> ring(16);
  Prefetcher prefetcher(ring, {100, 4, 1}, [](std::int64_t row, std::byte*) {
    if (row == 9) throw Error(ErrorCode::io, "row 9");
  });
  for (int batch = 0; batch < 2; ++batch, prefetcher.pop()) EXPECT_EQ(prefetcher.front().size(), 4);
  EXPECT_TRUE(fails_with(ErrorCode::io, {"row 9"}, [&] { prefetcher.front(); }));
}

TEST(Prefetcher, KeepsItsRingWithinTheBudget) {
  EXPECT_EQ(Prefetcher::ring_bytes({1'000'000, 100, 10}, 3500), 3000);
  EXPECT_EQ(Prefetcher::ring_bytes({1'000'000, 100, 10}, 1), 2000);
}

TEST(ClassNames, ThatComeTwiceGetTheirLabel) {
  const DataDir dir;
  EXPECT_EQ(load_class_names(dir.write("names", "crane\r\ntench, Tinca\r\ncrane\r\n")),
            (Names{"crane", "tench, Tinca", "crane (2)"}));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"found none"},
                         [&] { load_class_names(dir.write("none", "\n")); }));
}

}  // namespace
}  // namespace convolt::test
