#pragma once

#include "convolt/tensor.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// The size of the images that a model with this input takes. Throws `ErrorCode::invalid_data` if
/// it takes none.
ImageSize image_size_of(const Shape& input);

/// A black batch: count × channels × height × width, 8-bit, channels last.
Tensor make_image_batch(std::int64_t count, ImageSize size);

/// Writes `source` to `target` in another size, with `crop` as `Model::crop` has it. Every image
/// that reaches a model passes here.
///
/// Grey is repeated, colour becomes grey by the ITU-R 601 weights, and a second or fourth channel
/// is dropped as alpha. Throws `ErrorCode::invalid_data` for other changes of channels.
void fit_image(ImageView source, ImageSize size, double crop, std::uint8_t* target);

}  // namespace convolt
