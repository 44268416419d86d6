#include "data/measure_range.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/example_reader.hpp"
#include "data/originals.hpp"

namespace convolt {
namespace {

/// Floats, a row for each example of the sample. Pixels count from 0 to 1.
Tensor read_sample(const Examples& examples, const Indices& rows) {
  constexpr std::int64_t sample_values = 1 << 20;
  constexpr std::int64_t least_examples = 64;
  const DType dtype = examples.inputs.dtype();
  const ExampleReader reader(examples);
  const std::int64_t size = element_count(without_batch(examples.inputs.shape()));
  const std::int64_t count = std::min<std::int64_t>(
      std::ssize(rows), std::max(least_examples, sample_values / std::max<std::int64_t>(size, 1)));

  Tensor sample({count, size}, dtype);
  if (sample.empty()) return sample;
  auto* target = static_cast<std::byte*>(sample.data());
  const auto read = [&](std::int64_t i) {
    reader.read(rows[i * std::ssize(rows) / count], target + i * reader.row_bytes());
  };
  if (examples.is_streamed()) run_tasks(count, read);
  for (std::int64_t i = 0; i < count && !examples.is_streamed(); ++i) read(i);

  Tensor floats = sample.to(DType::f32);
  if (!is_pixel(dtype)) return floats;
  const auto white = static_cast<float>(white_level(dtype));
  for (float& value : floats.values()) value /= white;
  return floats;
}

/// 0 for no values.
float quantile(std::vector<float> values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * std::ssize(values));
  std::ranges::nth_element(values, place);
  return *place;
}

float typical_size(std::span<const float> values) {
  constexpr std::size_t enough = 1 << 16;
  const std::size_t step = (values.size() / enough) | 1U;
  std::vector<float> sizes;
  for (std::size_t i = 0; i < values.size(); i += step) {
    if (values[i] != 0) sizes.push_back(std::abs(values[i]));
  }
  return quantile(std::move(sizes), 0.5);
}

InputRange measure(const Examples& examples, const Indices& rows) {
  const Tensor sample = read_sample(examples, rows);
  if (sample.empty()) return {};
  const std::span<const float> values = sample.values();
  const auto total = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / total;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  if (!std::isfinite(squares)) return {};

  std::vector<float> peaks;
  const auto size = static_cast<std::size_t>(sample.shape()[1]);
  for (std::size_t first = 0; first < values.size(); first += size)
    peaks.push_back(std::ranges::max(values.subspan(first, size)));
  const auto outside = std::ranges::count_if(values, [](float x) { return x < 0 || x > 1; });

  const DType dtype = examples.inputs.dtype();
  return {.dtype = is_pixel(dtype) ? dtype : DType::f32,
          .min = std::ranges::min(values),
          .max = std::ranges::max(peaks),
          .mean = mean,
          .deviation = std::sqrt(squares / total),
          .values = std::ssize(values),
          .typical = typical_size(values),
          .outside = static_cast<double>(outside) / total,
          .dim = quantile(peaks, 0.1)};
}

}  // namespace

InputRange measure_range(const Examples& examples) {
  Indices rows(examples.size());
  std::iota(rows.begin(), rows.end(), 0);
  return measure(examples, rows);
}

InputRange measure_files(const Examples& examples, const Indices& rows) {
  InputRange range = measure(examples, rows);
  range.dtype = examples.originals->facts[rows[0]].dtype;  // The batch has that of the deepest.
  return range;
}

}  // namespace convolt
