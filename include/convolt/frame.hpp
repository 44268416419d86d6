#pragma once

#include <cstdint>

#include "convolt/device_stream.hpp"
#include "convolt/error.hpp"
#include "convolt/types.hpp"

namespace convolt {

/// The channels of a pixel, in the order of their addresses. Alpha isn't premultiplied.
enum class PixelOrder { grey, grey_alpha, rgb, bgr, rgba, bgra };

/// The order of pixels with 1 to 4 channels. Throws for any other count.
CONVOLT_API PixelOrder pixel_order(std::int64_t channels, bool blue_first);

/// An upright image of any size in the caller's memory, such as a camera gives. Convolt only reads
/// it, and only during a call.
struct Frame {
  const void* data = nullptr;  ///< The first channel of the top left pixel.
  int width = 0;
  int height = 0;
  PixelOrder order = PixelOrder::rgb;
  DType dtype = DType::u8;  ///< `u8` or `u16`.

  /// The bytes from one row, pixel or channel to the next. They may be negative, and 0 means that
  /// there is no gap.
  std::int64_t row_stride = 0;
  std::int64_t pixel_stride = 0;
  std::int64_t channel_stride = 0;

  /// For pixels in a GPU's memory: a stream of that GPU. They are read after its work so far.
  const DeviceStream* stream = nullptr;

  bool is_on_gpu() const { return stream != nullptr && stream->device().is_gpu(); }

  /// Views a `cv::Mat`, whose colours have blue first.
  template <class Mat>
  static Frame from_mat(const Mat& mat) {
    constexpr int cv_8u = 0;
    constexpr int cv_16u = 2;
    if (mat.depth() != cv_8u && mat.depth() != cv_16u)
      throw Error(ErrorCode::invalid_argument, "expected a Mat of the depth CV_8U or CV_16U");
    return {.data = mat.data,
            .width = mat.cols,
            .height = mat.rows,
            .order = pixel_order(mat.channels(), true),
            .dtype = mat.depth() == cv_8u ? DType::u8 : DType::u16,
            .row_stride = static_cast<std::int64_t>(mat.step[0])};
  }
};

}  // namespace convolt
