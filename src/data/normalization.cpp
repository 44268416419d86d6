#include <algorithm>
#include <cmath>

#include "convolt/dataset.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/tensor_type.hpp"

namespace convolt {
namespace {

/// Whole numbers, so that the result doesn't depend on how threads share the work.
struct Sums {
  std::uint64_t values = 0;
  std::uint64_t squares = 0;

  void operator+=(Sums other) {
    values += other.values;
    squares += other.squares;
  }
};

std::vector<Sums> sum_channels(const std::uint8_t* pixels, Extents e, std::int64_t first,
                               std::int64_t last) {
  const std::int64_t step = e.channels_last ? e.channels : 1;
  std::vector<Sums> sums(e.channels);
  for (std::int64_t n = first; n < last; ++n) {
    for (std::int64_t c = 0; c < e.channels; ++c) {
      const std::uint8_t* channel = pixels + e.offset(n, c, 0);
      Sums image;
      for (std::int64_t i = 0; i < e.positions; ++i) {
        const std::uint64_t value = channel[i * step];
        image += {value, value * value};
      }
      sums[c] += image;
    }
  }
  return sums;
}

}  // namespace

Normalization measure_normalization(const Tensor& images) {
  if (images.dtype() != DType::u8 || images.shape().size() < 2 || images.empty()) {
    fail(ErrorCode::invalid_argument, "expected a batch of 8-bit images to measure, but got {}[{}]",
         name_of(images.dtype()), to_string(images.shape()));
  }
  const Extents e = TensorType{DType::u8, images.shape(), images.layout()}.extents();
  const std::int64_t parts = std::min<std::int64_t>(e.batch, usable_cores());
  std::vector<std::vector<Sums>> sums(parts);
  run_tasks(parts, [&](std::int64_t part) {
    sums[part] = sum_channels(images.values<std::uint8_t>().data(), e, e.batch * part / parts,
                              e.batch * (part + 1) / parts);
  });

  Normalization result;
  const auto count = static_cast<double>(e.rows());
  for (std::int64_t c = 0; c < e.channels; ++c) {
    Sums total;
    for (const std::vector<Sums>& part : sums) total += part[c];
    const double mean = static_cast<double>(total.values) / count;
    const double variance = static_cast<double>(total.squares) / count - mean * mean;
    result.mean.push_back(mean / 255);
    result.std.push_back(variance > 0 ? std::sqrt(variance) / 255 : 1);
  }
  return result;
}

}  // namespace convolt
