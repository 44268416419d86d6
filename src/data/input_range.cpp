#include "data/input_range.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/example_reader.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// With fewer values or examples than these, chance explains a large difference.
constexpr std::int64_t enough_values = 32;
constexpr std::int64_t enough_examples = 16;

std::string describe(const InputRange& range) {
  if (range.values == 0) return "floats";
  if (!is_pixel(range.dtype))
    return fmt::format("floats from {:.3g} to {:.3g}", range.min, range.max);
  const int white = white_level(range.dtype);
  return fmt::format("{}-bit pixels from {:.0f} to {:.0f}", 8 * size_of(range.dtype),
                     range.min * white, range.max * white);
}

bool is_normalized(const Model& model) {
  return !model.normalization().mean.empty() || !model.normalization().std.empty();
}

double average(const std::vector<double>& values, double fallback) {
  if (values.empty()) return fallback;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// What the first layer gets of these pixels, as far as the channels are alike.
InputRange normalized(InputRange pixels, const Normalization& normalization) {
  const double mean = average(normalization.mean, 0);
  const double deviation = average(normalization.std, 1);
  for (double* value : {&pixels.min, &pixels.max, &pixels.mean})
    *value = (*value - mean) / deviation;
  pixels.deviation /= deviation;
  return pixels;
}

bool is_within_unit(const InputRange& range) { return range.min >= -0.001 && range.max <= 1.001; }

/// For what the first layer gets. `is_many` says that `given` is a fair sample of a set.
bool values_differ(const InputRange& trained, const InputRange& given, bool is_many) {
  const bool is_sure = std::min(trained.values, given.values) >= enough_values;
  // Of any values within a range, the mean and a deviation reach at most 0.21 of it past its ends.
  const double margin = (is_sure ? 0.3 : 20) * (trained.max - trained.min);
  if (margin > 0 && (given.mean - given.deviation < trained.min - margin ||
                     given.mean + given.deviation > trained.max + margin)) {
    return true;
  }
  if (!is_sure || given.deviation == 0) return false;
  const bool leaves_unit =
      trained.mean - trained.deviation < -0.25 || trained.mean + trained.deviation > 4;
  return (leaves_unit && is_within_unit(given)) ||
         given.deviation < trained.deviation / (is_many ? 12 : 50);
}

/// A dark photograph is no mistake; 12 bits in a 16-bit file beside a full range are.
bool pixels_differ(const InputRange& trained, const InputRange& given, bool is_many) {
  const double levels = (given.mean + given.deviation) / (trained.mean + trained.deviation);
  if (given.max == 0 || trained.max == 0) return false;
  if (trained.dtype != given.dtype) return levels > 6 || levels < 1.0 / 6;
  const double most = given.dtype == DType::u8 ? 100 : 12;
  return is_many && (levels > most || levels < 1 / most);
}

void check_floats(const Model& model, const InputRange& given, bool is_many) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  if (trained && !is_pixel(trained->dtype)) {
    if (trained->values == 0 || !values_differ(*trained, given, is_many)) return;
    reject(
        "these are {}, but the weights were trained on {}; scale them as the training data was, or "
        "take them as they are with --floats raw",
        describe(given), describe(*trained));
  }
  if (!trained && !is_normalized(model)) return;
  const Normalization& normalization = model.normalization();
  const InputRange any_pixels{
      DType::u8,    0, 1, average(normalization.mean, 0.5), average(normalization.std, 0.25),
      enough_values};
  const bool could_be_pixels =
      is_within_unit(given) && !is_within_unit(normalized(any_pixels, normalization));
  if (could_be_pixels ||
      values_differ(normalized(trained.value_or(any_pixels), normalization), given, is_many)) {
    reject(
        "these are {}, but the model takes pixels, which it normalises. Add --floats pixels if "
        "they "
        "are pixels from 0 to 1, or --floats raw if they are normalised already",
        describe(given));
  }
}

void check(const Model& model, const Examples& examples, FloatValues floats, bool is_many) {
  if (examples.size() == 0) return;
  if (!is_pixel(examples.inputs.dtype())) {
    if (floats != FloatValues::raw) check_floats(model, measure_range(examples), is_many);
  } else if (provenance_of(model).inputs) {
    check_pixels(model, measure_range(examples), is_many);
  }
}

}  // namespace

InputRange measure_range(const Examples& examples) {
  constexpr std::int64_t sample_values = 1 << 20;
  constexpr std::int64_t least_examples = 64;
  const Tensor& inputs = examples.inputs;
  const ExampleReader reader(examples);
  const std::int64_t size = element_count(without_batch(inputs.shape()));
  const std::int64_t count = std::min(
      examples.size(), std::max(least_examples, sample_values / std::max<std::int64_t>(size, 1)));
  if (count * size == 0) return {};

  Tensor sample({count, size}, inputs.dtype());
  auto* rows = static_cast<std::byte*>(sample.data());
  const auto read = [&](std::int64_t i) {
    reader.read(i * examples.size() / count, rows + i * reader.row_bytes());
  };
  if (examples.is_streamed()) run_tasks(count, read);
  for (std::int64_t i = 0; i < count && !examples.is_streamed(); ++i) read(i);

  const Tensor floats = sample.to(DType::f32);
  const std::span<const float> values = floats.values();
  const auto total = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / total;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const auto [least, most] = std::ranges::minmax(values);
  const bool pixels = is_pixel(inputs.dtype());
  if (!std::isfinite(squares)) return {};
  const double white = pixels ? white_level(inputs.dtype()) : 1;
  return {pixels ? inputs.dtype() : DType::f32, least / white,     most / white, mean / white,
          std::sqrt(squares / total) / white,   std::ssize(values)};
}

void check_pixels(const Model& model, const InputRange& given, bool is_many) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  if (!trained) return;
  if (is_pixel(trained->dtype)) {
    if (!pixels_differ(*trained, given, is_many)) return;
    reject("these are {}, but the weights were trained on {}; save them on the same scale",
           describe(given), describe(*trained));
  }
  const InputRange values = normalized(given, model.normalization());
  if (trained->values == 0 ? is_normalized(model) : !values_differ(*trained, values, is_many))
    return;
  reject(
      "these are pixels, but the weights were trained on {}. Give floats that are scaled as those "
      "were, or say how with 'data.mean' and 'data.std'",
      describe(*trained));
}

void check_inputs(const Model& model, const Examples& examples, FloatValues floats) {
  check(model, examples, floats, examples.size() >= enough_examples);
}

void check_batch(const Model& model, const Tensor& batch, FloatValues floats) {
  check(model, {batch, std::vector<int>(batch.shape()[0])}, floats, false);
}

void check_splits_alike(const Dataset& data, FloatValues floats) {
  const bool pixels = is_pixel(data.train.inputs.dtype());
  if (!data.held_out.empty() || (!pixels && floats == FloatValues::raw)) return;
  const InputRange trained = measure_range(data.train);
  for (const Examples* other : {&data.validation, &data.test}) {
    if (other->size() == 0) continue;
    const InputRange given = measure_range(*other);
    const bool is_many = std::min(data.train.size(), other->size()) >= enough_examples;
    if (!(pixels ? pixels_differ : values_differ)(trained, given, is_many)) continue;
    reject(
        "the training examples are {}, but the {} examples are {}; save them on the same scale{}",
        describe(trained), other == &data.test ? "test" : "validation", describe(given),
        pixels ? "" : ", or take them as they are with --floats raw");
  }
}

}  // namespace convolt
