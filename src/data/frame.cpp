#include "data/frame.hpp"

#include <array>
#include <cstring>

#include "core/fail.hpp"
#include "data/fit.hpp"
#include "data/input_range.hpp"

namespace convolt {
namespace {

int channels_of(PixelOrder order) {
  switch (order) {
    case PixelOrder::grey: return 1;
    case PixelOrder::grey_alpha: return 2;
    case PixelOrder::rgb:
    case PixelOrder::bgr: return 3;
    case PixelOrder::rgba:
    case PixelOrder::bgra: return 4;
  }
  fail(ErrorCode::invalid_argument, "the frame's order is no PixelOrder");
}

bool has_blue_first(PixelOrder order) {
  return order == PixelOrder::bgr || order == PixelOrder::bgra;
}

ImageSize size_of_frame(const Frame& frame) {
  if (frame.data == nullptr || frame.width < 1 || frame.height < 1)
    fail(ErrorCode::invalid_argument, "the frame is empty");
  if (frame.dtype != DType::u8 && frame.dtype != DType::u16) {
    fail(ErrorCode::invalid_argument, "the frame is {}; expected pixels of 8 or 16 bits",
         name_of(frame.dtype));
  }
  return checked_size(frame.width, frame.height, channels_of(frame.order),
                      static_cast<int>(size_of(frame.dtype)));
}

/// With no stride left at 0.
Frame with_strides(Frame frame, ImageSize size) {
  if (frame.channel_stride == 0 || size.channels == 1) frame.channel_stride = size.sample_bytes;
  if (frame.pixel_stride == 0) frame.pixel_stride = size.pixel_bytes();
  if (frame.row_stride == 0) frame.row_stride = frame.width * std::abs(frame.pixel_stride);
  return frame;
}

template <int Channels, int SampleBytes>
void gather_pixels(const Frame& frame, std::uint8_t* to) {
  std::array<std::int64_t, Channels> offsets;
  for (int c = 0; c < Channels; ++c)
    offsets[c] = (has_blue_first(frame.order) && c < 3 ? 2 - c : c) * frame.channel_stride;
  const std::int64_t width = frame.width;
  const std::int64_t step = frame.pixel_stride;
  for (int y = 0; y < frame.height; ++y) {
    const auto* row = static_cast<const std::uint8_t*>(frame.data) + y * frame.row_stride;
    for (std::int64_t x = 0; x < width; ++x) {
#pragma GCC unroll 4
      for (int c = 0; c < Channels; ++c, to += SampleBytes)
        std::memcpy(to, row + x * step + offsets[c], SampleBytes);
    }
  }
}

template <int SampleBytes>
constexpr std::array gather_by_channels{
    gather_pixels<1, SampleBytes>, gather_pixels<2, SampleBytes>, gather_pixels<3, SampleBytes>,
    gather_pixels<4, SampleBytes>};

}  // namespace

PixelOrder pixel_order(std::int64_t channels, bool blue_first) {
  switch (channels) {
    case 1: return PixelOrder::grey;
    case 2: return PixelOrder::grey_alpha;
    case 3: return blue_first ? PixelOrder::bgr : PixelOrder::rgb;
    case 4: return blue_first ? PixelOrder::bgra : PixelOrder::rgba;
    default:
      fail(ErrorCode::invalid_argument,
           "the frame has {} channels; expected height x width x 1 to 4 channels", channels);
  }
}

PackedFrame::PackedFrame(const Frame& frame)
    : view_{static_cast<const std::uint8_t*>(frame.data), size_of_frame(frame)} {
  const ImageSize size = view_.size;
  const Frame own = with_strides(frame, size);
  const bool has_packed_pixels =
      own.channel_stride == size.sample_bytes && own.pixel_stride == size.pixel_bytes();
  if (has_packed_pixels && frame.height > 1 && std::abs(own.row_stride) < size.row_bytes()) {
    fail(ErrorCode::invalid_argument,
         "the frame's rows are {} bytes apart, but each has {}; strides are in bytes",
         own.row_stride, size.row_bytes());
  }
  if (has_packed_pixels && own.row_stride == size.row_bytes() && !has_blue_first(frame.order) &&
      reinterpret_cast<std::uintptr_t>(frame.data) % size.sample_bytes == 0)
    return;
  Image& copy = copy_.emplace(size);
  const auto& gather = size.sample_bytes == 1 ? gather_by_channels<1> : gather_by_channels<2>;
  gather[size.channels - 1](own, copy.row(0));
  view_ = copy.view();
}

Tensor batch_for(const Model& model, ImageView image, ImageFit fit) {
  const ImageSize size = image_size_of(model.input(), image.size.sample_bytes);
  Tensor batch = make_image_batch(1, size);
  fit_image(image, size, fit, batch.data());
  check_batch(model, batch, FloatValues::automatic);
  return batch;
}

}  // namespace convolt
