#pragma once

#include <optional>

#include "convolt/frame.hpp"
#include "convolt/model.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// A frame's pixels in the form of a decoded file. They are copied unless they have that form.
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
