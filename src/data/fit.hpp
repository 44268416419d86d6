#pragma once

#include <string_view>
#include "convolt/preprocessing.hpp"
#include "convolt/tensor.hpp"
#include "data/resize.hpp"

namespace convolt {

/// The size of the images that a model with this input takes. Throws `ErrorCode::invalid_data` if
/// it takes none.
ImageSize image_size_of(const Shape& input, int sample_bytes = 1);

/// A black batch: count × channels × height × width, channels last.
Tensor make_image_batch(std::int64_t count, ImageSize size);

/// Of such a batch.
ImageSize size_of_images(const Tensor& batch);
ImageView image_at(const Tensor& batch, std::int64_t index);

/// A copy of a region that starts within the image. Past its edges, their pixels are repeated.
Image cut_tile(ImageView image, PixelRect tile);

/// The part of the input that a fitted image covers: all of it, unless it is letterboxed.
ImageSize filled_part(ImageSize image, ImageSize input, const ImageFit& fit);

/// Where an image lies in an input under `ImageFit::letterbox`.
struct Letterbox {
  Letterbox(ImageSize image, ImageSize input);

  int width;  ///< Of what it fills.
  int height;
  double scale_x;  ///< From the image's pixels to the input's.
  double scale_y;
};

/// The part of a `source` that is stretched to `size` under this `ImageFit::crop`.
SourceBox shown_box(ImageSize source, ImageSize size, double crop);

/// Whether each pixel is like the next in its bytes from `first` on.
bool is_uniform(ImageView image, std::int64_t first = 0);

/// Writes `source` to `target` in another size, as `fit` says; under `tile`, that is its middle.
/// Every image that reaches a model passes here, or through `fit_frame_op`, which does the same.
///
/// Unless the channels stay as they are, a second or fourth one is alpha, and the image is laid
/// over the background. Grey is repeated, and colour becomes grey by the ITU-R 601 weights. Throws
/// `ErrorCode::invalid_data` for other changes of channels, and if the background hides the image.
void fit_image(ImageView source, ImageSize size, ImageFit fit, void* target);

/// Stretches a part of an image in the same way, without the crop. A part may well show nothing but
/// background.
void fit_part(ImageView part, ImageSize size, ImageFit fit, void* target);

/// Whether a model loses its centre crop on taking this task. A class shows in the middle of an
/// image, but other answers depend on all of it.
inline bool drops_crop(std::string_view task, bool was_classifier) {
  return task == "segment" || task == "detect" || (was_classifier && task != "classify");
}

}  // namespace convolt
