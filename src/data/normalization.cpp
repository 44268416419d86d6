#include <algorithm>
#include <cmath>

#include "convolt/dataset.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/example_reader.hpp"

namespace convolt {
namespace {

/// Whole numbers, so that the result doesn't depend on how threads share the work.
struct Sums {
  std::uint64_t values = 0;
  unsigned __int128 squares = 0;

  void operator+=(Sums other) {
    values += other.values;
    squares += other.squares;
  }
};

template <class Sample>
void add_image(const Sample* pixels, Extents e, std::vector<Sums>& sums) {
  const std::int64_t step = e.channels_last ? e.channels : 1;
  for (std::int64_t c = 0; c < e.channels; ++c) {
    const Sample* channel = pixels + e.offset(0, c, 0);
    std::uint64_t values = 0;
    std::uint64_t squares = 0;
    for (std::int64_t i = 0; i < e.positions; ++i) {
      const std::uint64_t value = channel[i * step];
      values += value;
      squares += value * value;
    }
    sums[c] += {values, squares};
  }
}

void expect_images(const Tensor& images, std::int64_t count) {
  const Shape& shape = images.shape();
  if (!is_pixel(images.dtype()) || shape.size() < 2 || count == 0 ||
      element_count(without_batch(shape)) == 0) {
    fail(ErrorCode::invalid_argument, "expected a batch of images to measure, but got {}[{}]",
         name_of(images.dtype()), to_string(shape));
  }
}

/// Of `count` evenly spaced examples.
Normalization measure_moments(const Examples& examples, std::int64_t count) {
  const ExampleReader reader(examples);
  const Tensor& images = examples.inputs;
  const Extents e =
      TensorType{DType::u8, with_batch(count, without_batch(images.shape())), images.layout()}
          .extents();
  const std::int64_t parts = std::min<std::int64_t>(count, usable_cores());
  std::vector sums(parts, std::vector<Sums>(e.channels));
  run_tasks(parts, [&](std::int64_t part) {
    Tensor pixels({e.channels * e.positions}, images.dtype());
    for (std::int64_t i = part; i < count; i += parts) {
      reader.read(i * examples.size() / count, pixels.data());
      images.dtype() == DType::u8 ? add_image(pixels.values<std::uint8_t>().data(), e, sums[part])
                                  : add_image(pixels.values<std::uint16_t>().data(), e, sums[part]);
    }
  });

  Normalization result;
  const int white = white_level(images.dtype());
  const auto values = static_cast<double>(e.rows());
  for (std::int64_t c = 0; c < e.channels; ++c) {
    Sums total;
    for (const std::vector<Sums>& part : sums) total += part[c];
    const double mean = static_cast<double>(total.values) / values;
    const double variance = static_cast<double>(total.squares) / values - mean * mean;
    result.mean.push_back(mean / white);
    result.std.push_back(variance > 0 ? std::sqrt(variance) / white : 1);
  }
  return result;
}

}  // namespace

Normalization measure_normalization(const Tensor& images) {
  const std::int64_t count = images.shape().empty() ? 0 : images.shape()[0];
  expect_images(images, count);
  return measure_moments({images, std::vector<int>(count)}, count);
}

Normalization measure_normalization(const Examples& examples) {
  constexpr std::int64_t sample_bytes = 256 << 20;
  constexpr std::int64_t least_images = 4096;
  expect_images(examples.inputs, examples.size());
  const std::int64_t sample =
      std::max(sample_bytes / ExampleReader(examples).row_bytes(), least_images);
  return measure_moments(examples, std::min(examples.size(), sample));
}

}  // namespace convolt
