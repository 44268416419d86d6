#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "convolt/image.hpp"
#include "data/frame.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

std::vector<std::uint8_t> packed_bytes(const Frame& frame) {
  const PackedFrame packed(frame);
  return {packed.view().pixels, packed.view().pixels + packed.view().size.bytes()};
}

TEST(Frames, AnyStridesAndOrderGiveTheSamePixels) {
  std::mt19937 random(0);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  for (int trial = 0; trial < 300; ++trial) {
    const ImageSize size{1 + below(5), 1 + below(5), 1 + below(4), 1 + below(2)};
    const bool blue_first = below(2) == 1 && size.channels > 2;
    // The axes lie in memory in any order, with gaps and perhaps backwards.
    const std::array extents{size.height, size.width, size.channels};
    std::array axes{0, 1, 2};
    std::ranges::shuffle(axes, random);
    std::array<std::int64_t, 3> strides{};
    std::int64_t span = size.sample_bytes;
    std::int64_t start = 0;
    for (const int axis : axes) {
      span += below(3) / 2;
      strides.at(axis) = below(4) == 0 ? -span : span;
      if (strides.at(axis) < 0) start += span * (extents.at(axis) - 1);
      span *= extents.at(axis);
    }
    std::vector<std::uint8_t> memory(span);
    std::ranges::generate(memory, [&] { return below(256); });

    std::vector<std::uint8_t> expected;
    for (int i = 0; i < size.pixels() * size.channels; ++i) {
      const int c = i % size.channels;
      const int pixel = i / size.channels;
      const auto at = memory.begin() +
                      (start + pixel / size.width * strides[0] + pixel % size.width * strides[1] +
                       (blue_first && c < 3 ? 2 - c : c) * strides[2]);
      expected.insert(expected.end(), at, at + size.sample_bytes);
    }
    EXPECT_EQ(
        packed_bytes(
            {&memory[start], size.width, size.height, pixel_order(size.channels, blue_first),
             size.sample_bytes == 1 ? DType::u8 : DType::u16, strides[0], strides[1], strides[2]}),
        expected)
        << trial;
  }
}

/// What `Frame::from_mat` reads of OpenCV's class.
struct MatLike {
  int depth() const { return own_depth; }
  int channels() const { return own_channels; }

  const std::uint8_t* data = nullptr;
  int rows = 0;
  int cols = 0;
  std::array<std::size_t, 2> step{};
  int own_channels = 3;
  int own_depth = 0;
};

TEST(Frames, AMatHasBlueFirst) {
  const std::array<std::uint8_t, 8> pixels{1, 2, 3, 0, 4, 5, 6, 0};
  EXPECT_EQ(packed_bytes(Frame::from_mat(MatLike{pixels.data(), 2, 1, {4, 3}})),
            (std::vector<std::uint8_t>{3, 2, 1, 6, 5, 4}));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"CV_8U"},
                         [] { Frame::from_mat(MatLike{.own_depth = 5}); }));
}

TEST(Frames, MistakesAreRefused) {
  const Model model = Model::parse("{input: [3, 2, 2], layers: [flatten]}");
  const std::array<std::uint8_t, 48> pixels{};
  const auto refused = [&](const Frame& frame, std::string_view cause) {
    return fails_with(ErrorCode::invalid_argument, {cause}, [&] { load_image(frame, model); });
  };
  EXPECT_EQ(load_image(Frame{pixels.data(), 4, 4}, model).shape(), (Shape{1, 3, 2, 2}));
  EXPECT_TRUE(refused(Frame::from_mat(MatLike()), "empty"));
  EXPECT_TRUE(refused({pixels.data(), 2, 2, PixelOrder::rgb, DType::f32}, "8 or 16 bits"));
  EXPECT_TRUE(
      refused({.data = pixels.data(), .width = 4, .height = 4, .row_stride = 4}, "in bytes"));
}

TEST(Frames, AStridedTensorIsAViewOnlyIfItIsDense) {
  const std::array<float, 6> values{0, 1, 2, 3, 4, 5};
  EXPECT_EQ(Tensor::strided(values.data(), {1, 2, 3}, {9, 1, 2}, DType::f32).data(), values.data());
  const Tensor copy = Tensor::strided(&values[2], {2, 2, 2}, {3, 0, -2}, DType::f32);
  EXPECT_TRUE(std::ranges::equal(copy.values(), std::array<float, 8>{2, 0, 2, 0, 5, 3, 5, 3}));
}

}  // namespace
}  // namespace convolt::test
