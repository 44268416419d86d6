#include "data/input_range.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/tensor_type.hpp"
#include "data/measure_range.hpp"
#include "data/originals.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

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

double largest(const InputRange& range) { return std::max(-range.min, range.max); }

/// Whether one set of images is scaled from -1 to 1, and the other standardised or wider still.
bool one_is_bounded(const InputRange& a, const InputRange& b) {
  const auto [narrow, wide] = std::minmax(
      a, b, [](const InputRange& x, const InputRange& y) { return largest(x) < largest(y); });
  return largest(narrow) <= 1.001 && largest(wide) > 1.8 && wide.deviation > 1.5 * narrow.deviation;
}

/// For normalised pixels on one side and floats on the other. `is_many` says that `given` is a fair
/// sample of a set.
bool images_differ(const InputRange& trained, const InputRange& given, bool is_many) {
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
  return (leaves_unit && is_within_unit(given)) || (is_many && one_is_bounded(trained, given)) ||
         given.deviation < trained.deviation / (is_many ? 12 : 50);
}

/// Floats may have outliers, be sparse or drift, so only the bulk of them counts. One image has
/// enough values to stand for its scale; one row of a table, or one quiet signal, doesn't.
bool floats_differ(const InputRange& trained, const InputRange& given, bool is_many,
                   bool are_images) {
  const bool is_sure = std::min(trained.values, given.values) >= enough_values;
  if (largest(trained) > 0 && given.typical > (is_sure ? 3 : 20) * largest(trained)) return true;
  if (!is_sure || given.deviation == 0 || !(is_many || are_images)) return false;

  const double width = trained.max - trained.min;
  const double fainter = is_many ? 12 : 50;
  const bool lies_apart = given.max < trained.min - width || given.min > trained.max + width;
  const bool is_faint =
      given.typical < trained.typical / fainter && largest(given) < largest(trained) / fainter;
  const bool enters_unit = trained.outside >= 0.1 && is_within_unit(given);
  const bool leaves_unit = is_within_unit(trained) && given.outside >= 0.1 &&
                           (given.min < -0.3 || (are_images && given.max > 1.5));
  return lies_apart || is_faint || enters_unit || leaves_unit ||
         (is_many && are_images && one_is_bounded(trained, given));
}

/// A dark photograph is no mistake; 12 bits in a 16-bit file beside a full range are.
bool pixels_differ(const InputRange& trained, const InputRange& given, bool is_many) {
  const double levels = (given.mean + given.deviation) / (trained.mean + trained.deviation);
  if (given.max == 0 || trained.max == 0) return false;
  if (trained.dtype != given.dtype)
    return levels > 6 || (levels < 1.0 / 6 && (is_many || given.dtype == DType::u16));
  if (given.dtype == DType::u8) return is_many && (levels > 100 || levels < 0.01);
  if (levels > 6 && given.max > 8 * trained.max) return true;
  return is_many && (levels > 12 || (levels < 1.0 / 12 && given.max < trained.dim));
}

/// Whether pixels of this depth can be refused at all when they aren't a fair sample of a set.
bool needs_measuring(const InputRange& trained, DType given) {
  return trained.dtype != DType::u8 || given != DType::u8;
}

bool are_images(const Examples& examples) { return examples.inputs.shape().size() > 3; }

/// Files of 8 and of 16 bits may share a split, as long as white is white in both.
void check_depths_alike(const Examples& examples) {
  if (examples.originals == nullptr) return;
  const std::vector<FileFacts>& facts = examples.originals->facts;
  std::map<DType, Indices> by_depth;
  for (std::int64_t i = 0; i < std::ssize(facts); ++i) by_depth[facts[i].dtype].push_back(i);
  if (by_depth.size() < 2) return;
  const InputRange shallow = measure_files(examples, by_depth[DType::u8]);
  const InputRange deep = measure_files(examples, by_depth[DType::u16]);
  if (!pixels_differ(shallow, deep, true) || deep.max > shallow.max / 6) return;
  reject("{} and others are {}, but {} and others are {}; save them on the same scale",
         printable(examples.file(by_depth[DType::u8][0]).native()), describe(shallow),
         printable(examples.file(by_depth[DType::u16][0]).native()), describe(deep));
}

void check_pixels(const Model& model, const InputRange& given, bool is_many) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  if (!trained) return;
  if (is_pixel(trained->dtype)) {
    // Pixels get a normalisation of their own, after which a fresh head can learn from any.
    if (provenance_of(model).gets_fresh_head || !pixels_differ(*trained, given, is_many)) return;
    reject("these are {}, but the weights were trained on {}; save them on the same scale",
           describe(given), describe(*trained));
  }
  const InputRange values = normalized(given, model.normalization());
  if (trained->values == 0 ? is_normalized(model) : !images_differ(*trained, values, is_many))
    return;
  reject(
      "these are pixels, but the weights were trained on {}. Give floats that are scaled as those "
      "were, or say how with 'data.mean' and 'data.std'",
      describe(*trained));
}

void check_floats(const Model& model, const Examples& examples, bool is_many) {
  const InputRange given = measure_range(examples);
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  if (trained && !is_pixel(trained->dtype)) {
    if (trained->values == 0 || !floats_differ(*trained, given, is_many, are_images(examples)))
      return;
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
      images_differ(normalized(trained.value_or(any_pixels), normalization), given, is_many)) {
    reject(
        "these are {}, but the model takes pixels, which it normalises. Add --floats pixels if "
        "they are pixels from 0 to 1, or --floats raw if they are normalised already",
        describe(given));
  }
}

void check(const Model& model, const Examples& examples, FloatValues floats, bool is_many) {
  if (examples.size() == 0) return;
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  if (!is_pixel(examples.inputs.dtype())) {
    if (floats != FloatValues::raw) check_floats(model, examples, is_many);
  } else if (trained && (is_many || needs_measuring(*trained, examples.inputs.dtype()))) {
    check_pixels(model, measure_range(examples), is_many);
  }
}

}  // namespace

void check_inputs(const Model& model, const Examples& examples, FloatValues floats) {
  check(model, examples, floats, examples.size() >= enough_examples);
}

void check_batch(const Model& model, const Tensor& batch, FloatValues floats) {
  const std::int64_t count = batch.shape()[0];
  check(model, {batch, std::vector<int>(count)}, floats,
        batch.dtype() == DType::u16 && count >= enough_examples);
}

bool checks_single_images(const Model& model, DType dtype) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  return trained && needs_measuring(*trained, dtype);
}

void check_files(const Model& model, const Examples& examples) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  if (!trained) return;
  const std::vector<FileFacts>& facts = examples.originals->facts;
  Indices deep;
  for (std::int64_t i = 0; i < examples.size(); ++i) {
    if (facts[i].dtype == DType::u16) deep.push_back(i);
    if (!needs_measuring(*trained, facts[i].dtype)) continue;
    in_file(examples.file(i), [&] { check_pixels(model, measure_files(examples, {i}), false); });
  }
  if (std::ssize(deep) < enough_examples) return;
  in_file(examples.file(deep[0]),
          [&] { check_pixels(model, measure_files(examples, deep), true); });
}

bool is_on_another_scale(const Model& model, const Examples& pixels) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  return trained && is_pixel(trained->dtype) &&
         pixels_differ(*trained, measure_range(pixels), true);
}

void check_splits_alike(const Dataset& data, FloatValues floats) {
  for (const Examples* split : {&data.train, &data.validation, &data.test})
    check_depths_alike(*split);
  const bool pixels = is_pixel(data.train.inputs.dtype());
  if (!data.held_out.empty() || (!pixels && floats == FloatValues::raw)) return;
  const InputRange trained = measure_range(data.train);
  for (const Examples* other : {&data.validation, &data.test}) {
    if (other->size() == 0) continue;
    const InputRange given = measure_range(*other);
    const bool is_many = std::min(data.train.size(), other->size()) >= enough_examples;
    const bool differ = pixels ? pixels_differ(trained, given, is_many)
                               : floats_differ(trained, given, is_many, are_images(*other));
    if (!differ) continue;
    reject(
        "the training examples are {}, but the {} examples are {}; save them on the same scale{}",
        describe(trained), other == &data.test ? "test" : "validation", describe(given),
        pixels ? "" : ", or take them as they are with --floats raw");
  }
}

}  // namespace convolt
