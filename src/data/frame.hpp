#pragma once

#include <array>
#include <optional>

#include "convolt/frame.hpp"
#include "convolt/model.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// How the samples of a frame lie, in bytes from `Frame::data`.
struct FrameLayout {
  /// Throws unless the frame is valid.
  explicit FrameLayout(const Frame& frame);

  /// The bytes that so many rows and columns of pixels reach over, from the first of them.
  struct Span {
    std::int64_t start;  ///< 0 or less.
    std::int64_t bytes;
  };
  Span span(std::int64_t rows, std::int64_t columns) const;

  ImageSize size;
  std::int64_t row_stride;
  std::int64_t pixel_stride;
  std::array<std::int64_t, 4> offsets{};  ///< Of a pixel's samples, with red first.
};

/// Views an image of up to four channels.
Frame frame_of(ImageView image);

/// A frame's pixels in host memory, in the form of a decoded file. They are copied unless they have
/// that form.
class PackedFrame {
 public:
  explicit PackedFrame(const Frame& frame);

  ImageView view() const { return view_; }

 private:
  std::optional<Image> copy_;
  ImageView view_;
};

/// An image as a batch of one for `model`. Throws `ErrorCode::invalid_data` if it is plainly not
/// what the model's weights were trained on.
Tensor batch_for(const Model& model, ImageView image, ImageFit fit);

}  // namespace convolt
