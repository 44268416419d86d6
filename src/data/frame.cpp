#include "data/frame.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "data/fit.hpp"
#include "data/input_range.hpp"
#include "runtime/executor.hpp"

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

template <int Channels, int SampleBytes>
void gather_pixels(const std::uint8_t* from, const FrameLayout& layout, std::uint8_t* to) {
  const std::array offsets = layout.offsets;
  const std::int64_t width = layout.size.width;
  const std::int64_t step = layout.pixel_stride;
  for (int y = 0; y < layout.size.height; ++y) {
    const std::uint8_t* row = from + y * layout.row_stride;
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

FrameLayout::FrameLayout(const Frame& frame)
    : size(size_of_frame(frame)), row_stride(frame.row_stride), pixel_stride(frame.pixel_stride) {
  const std::int64_t channel_stride =
      frame.channel_stride == 0 || size.channels == 1 ? size.sample_bytes : frame.channel_stride;
  if (pixel_stride == 0) pixel_stride = size.pixel_bytes();
  if (row_stride == 0) row_stride = size.width * std::abs(pixel_stride);
  for (int c = 0; c < size.channels; ++c)
    offsets.at(c) = (has_blue_first(frame.order) && c < 3 ? 2 - c : c) * channel_stride;
  if (channel_stride == size.sample_bytes && pixel_stride == size.pixel_bytes() &&
      size.height > 1 && std::abs(row_stride) < size.row_bytes()) {
    fail(ErrorCode::invalid_argument,
         "the frame's rows are {} bytes apart, but each has {}; strides are in bytes", row_stride,
         size.row_bytes());
  }
}

FrameLayout::Span FrameLayout::span(std::int64_t rows, std::int64_t columns) const {
  const auto [lowest, highest] = std::ranges::minmax(offsets);
  Span result{lowest, highest - lowest + size.sample_bytes};
  for (const std::int64_t reach : {(rows - 1) * row_stride, (columns - 1) * pixel_stride}) {
    result.start += std::min<std::int64_t>(reach, 0);
    result.bytes += std::abs(reach);
  }
  return result;
}

Frame frame_of(ImageView image) {
  return {image.pixels, image.size.width, image.size.height,
          pixel_order(image.size.channels, false),
          image.size.sample_bytes == 2 ? DType::u16 : DType::u8};
}

PackedFrame::PackedFrame(const Frame& frame) {
  const FrameLayout layout(frame);
  const ImageSize size = layout.size;
  view_ = {static_cast<const std::uint8_t*>(frame.data), size};
  Tensor downloaded;
  if (frame.is_on_gpu()) {
    const auto [start, bytes] = layout.span(size.height, size.width);
    downloaded =
        Internals::executor(*frame.stream).download(view_.pixels + start, {DType::u8, {bytes}});
    view_.pixels = downloaded.values<std::uint8_t>().data() - start;
  } else if (const FrameLayout packed(frame_of(view_));
             layout.row_stride == packed.row_stride && layout.pixel_stride == packed.pixel_stride &&
             layout.offsets == packed.offsets &&
             reinterpret_cast<std::uintptr_t>(frame.data) % size.sample_bytes == 0) {
    return;
  }
  Image& copy = copy_.emplace(size);
  const auto& gather = size.sample_bytes == 1 ? gather_by_channels<1> : gather_by_channels<2>;
  gather[size.channels - 1](view_.pixels, layout, copy.row(0));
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
