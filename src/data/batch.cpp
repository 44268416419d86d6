#include "data/batch.hpp"

#include <algorithm>
#include <cmath>

#include "convolt/files.hpp"
#include "core/convert.hpp"
#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/fit.hpp"
#include "data/input_range.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

Shape channels_last_order(const Shape& input) {
  Shape order = input;
  std::rotate(order.begin(), order.begin() + 1, order.end());
  return order;
}

[[noreturn]] void reject_shape(const Shape& shape, const Shape& input) {
  const char* advice = "";
  if (shape == input) {
    advice = "; add an axis for the batch, as array[None] does";
  } else if (without_batch(shape) == channels_last_order(input)) {
    advice =
        "; move the channels forward, as numpy.moveaxis(array, -1, 1) does, or add --floats pixels "
        "if these are pixels from 0 to 1";
  } else if (element_count(without_batch(shape)) == element_count(input)) {
    advice = "; reshape it";
  }
  reject("the array has the shape {}, but the model takes Nx{}{}", to_string(shape),
         to_string(input), advice);
}

/// `array` as N × `input`. An input of one channel may leave that axis out, or have it last.
Tensor in_shape(const Tensor& array, const Shape& input) {
  const Shape example = without_batch(array.shape());
  if (input.empty() || example == input) return array;
  if (input[0] != 1 || (example != without_batch(input) && example != channels_last_order(input))) {
    reject_shape(array.shape(), input);
  }
  return array.reshape(with_batch(array.shape()[0], input));
}

Tensor converted(const Tensor& array, DType dtype, Layout layout, SourceUse use) {
  return convert_rows(array, use, [&](const Tensor& rows) { return rows.to(dtype, layout); });
}

Tensor pixels_from_floats(const Tensor& array, SourceUse use) {
  const float rounding = array.dtype() == DType::f16 ? 0.07F : 0.001F;
  bool has_8_bits = true;
  for_each_piece(array, [&](const Tensor& rows, std::int64_t first) {
    const Tensor floats = rows.to(DType::f32, rows.layout());
    for (const float& value : floats.values()) {
      if (!(value > -0.001F && value < 1.001F)) {
        reject(
            "the example at index {} holds {}, so these floats aren't pixels from 0 to 1; divide "
            "them by 255, or take them as they are with --floats raw",
            first + (&value - floats.values().data()) / (rows.size() / rows.shape()[0]), value);
      }
      has_8_bits = has_8_bits && std::abs(value * 255 - std::nearbyint(value * 255)) < rounding;
    }
  });
  const DType dtype = has_8_bits ? DType::u8 : DType::u16;
  return convert_rows(array, use, [&](const Tensor& rows) {
    Tensor samples = rows.to(DType::f32, rows.layout()).clone();
    for (float& value : samples.values()) value *= static_cast<float>(white_level(dtype));
    return samples.to(dtype, rows.layout());
  });
}

/// Whether images are N×C×H×W, as PyTorch users save them, and can't be N×H×W×C.
bool has_channels_first(const Shape& shape, const Shape& input) {
  const auto may_be_channels = [&](std::int64_t size) {
    return size <= 4 || (!input.empty() && size == input[0]);
  };
  if (!input.empty() && without_batch(shape) == channels_last_order(input)) return false;
  return without_batch(shape) == input || (may_be_channels(shape[1]) && !may_be_channels(shape[3]));
}

Tensor image_batch(const Tensor& array, const Shape& input, SourceUse use) {
  const Shape& shape = array.shape();
  const DType dtype = array.dtype();
  if (shape.size() == 3) {
    if (shape[2] == 3 && !input.empty() && input[2] > 3) {
      reject(
          "the array of shape {} looks like one colour image; add an axis for the batch, as "
          "array[None] does",
          to_string(shape));
    }
    return array.reshape({shape[0], 1, shape[1], shape[2]}).to(dtype, Layout::channels_last);
  }
  if (array.layout() == Layout::channels_last || has_channels_first(shape, input)) {
    return converted(array, dtype, Layout::channels_last, use);
  }
  const Shape example{shape[3], shape[1], shape[2]};
  image_size_of(example);
  return convert_rows(array, use, [&](const Tensor& rows) {
    return Tensor::view(rows.data(), with_batch(rows.shape()[0], example), dtype,
                        Layout::channels_last)
        .clone();
  });
}

}  // namespace

void check_finite(const Tensor& batch) {
  if (batch.dtype() != DType::f32) return;
  const std::optional<std::int64_t> bad = find_not_finite(batch);
  if (!bad) return;
  const std::int64_t example_size = batch.size() / batch.shape()[0];
  reject("the example at index {} holds {}, as its value {}; mend or remove it",
         *bad / example_size, std::isnan(batch.values()[*bad]) ? "NaN" : "an infinity",
         *bad % example_size);
}

Tensor to_own_size_batch(const Tensor& array, const Shape& input, FloatValues floats,
                         SourceUse use) {
  const std::size_t rank = array.shape().size();
  if (rank < 2 || array.empty()) {
    reject("the array has the shape {}; expected one or more examples, Nx{}",
           to_string(array.shape()), input.empty() ? "..." : to_string(input));
  }
  if (is_floating(array.dtype()) && floats == FloatValues::pixels) {
    return to_own_size_batch(pixels_from_floats(array, use), input, floats, SourceUse::consume);
  }
  if (is_floating(array.dtype())) {
    Tensor batch = converted(in_shape(array, input), DType::f32, Layout::channels_first, use);
    check_finite(batch);
    return batch;
  }
  if (!is_pixel(array.dtype())) {
    reject(
        "the array holds integers other than uint8 and uint16; save pixels as one of those, and "
        "other values as float32");
  }
  if ((rank == 3 || rank == 4) && (input.empty() || input.size() == 3)) {
    return image_batch(array, input, use);
  }
  return converted(in_shape(array, input), array.dtype(), Layout::channels_last, use);
}

FloatValues float_values(FloatValues floats, const Provenance* provenance) {
  const bool were_pixels = provenance != nullptr && provenance->pixels_from_floats;
  return floats == FloatValues::automatic && were_pixels ? FloatValues::pixels : floats;
}

bool needs_fitting(const Tensor& batch, const Shape& input, ImageFit fit) {
  if (!is_pixel(batch.dtype()) || batch.shape().size() != 4) return false;
  return fit.crop != 0 || (!input.empty() && without_batch(batch.shape()) != input);
}

Tensor fit_batch(const Tensor& batch, const Shape& input, ImageFit fit) {
  if (!needs_fitting(batch, input, fit)) return batch;
  const ImageSize own = size_of_images(batch);
  const ImageSize size = input.empty() ? own : image_size_of(input, own.sample_bytes);
  Tensor fitted = make_image_batch(batch.shape()[0], size);
  auto* target = static_cast<std::byte*>(fitted.data());
  run_tasks(batch.shape()[0], [&](std::int64_t i) {
    fit_image(image_at(batch, i), size, fit, target + i * size.bytes());
  });
  return fitted;
}

Tensor to_batch(const Tensor& array, const Model& model, FloatValues floats) {
  floats = float_values(floats, &provenance_of(model));
  Tensor batch = fit_batch(to_own_size_batch(array, model.input(), floats, SourceUse::keep),
                           model.input(), model.crop());
  check_batch(model, batch, floats);
  return batch;
}

Tensor to_batch(const Tensor& array, const Shape& input, ImageFit fit) {
  return fit_batch(to_own_size_batch(array, input, FloatValues::raw, SourceUse::keep), input, fit);
}

Tensor to_batch(const Tensor& array) { return to_batch(array, Shape(), 0); }

}  // namespace convolt
