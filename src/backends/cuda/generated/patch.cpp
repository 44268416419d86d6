#include "backends/cuda/generated/patch.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cuda/generated/expression.hpp"

namespace convolt::cuda {
namespace {

/// The values in one copy of a raw row. No copy straddles the image's edge.
int64_t raw_grain(const Convolution& conv) {
  return std::gcd(conv.window.width.in * conv.x.shape[1], 8);
}

int64_t inputs_of(const WindowAxis& a, int64_t outputs) {
  return (outputs - 1) * a.stride + a.kernel;
}

}  // namespace

int64_t staggered(int64_t size, int64_t planes) {
  const int64_t step = planes > 4 ? 1 : ceil_div(8, planes);
  return size + (round_up(size, 8) + step - size) % 8;
}

PatchLayout::PatchLayout(const Convolution& given, int64_t height, int64_t width, int64_t grain)
    : conv(given), tile_height(height), tile_width(width), copies_rows(conv.x.shape[1] % 8 != 0) {
  const WindowAxis& y = conv.window.height;
  const WindowAxis& x = conv.window.width;
  const int64_t channels = conv.x.shape[1];
  const int64_t margin = copies_rows ? 0 : (x.kernel - 1) / x.stride;
  const int64_t phases = y.stride * (copies_rows ? 1 : x.stride);
  taps = y.kernel * (copies_rows ? 1 : x.kernel);
  planes = ceil_div(channels * (copies_rows ? x.kernel : 1), 8);
  pitch = tile_width + margin;
  columns = round_up(tile_height * pitch - margin, grain);
  phase_size = columns + (y.kernel - 1) / y.stride * pitch + margin;
  plane_size = staggered(phases * phase_size, planes);
  if (!copies_rows) return;
  // With room for a start before the first value, and for a word after the last.
  raw_pitch = ceil_div(inputs_of(x, tile_width) * channels + raw_grain(conv) + 2, 8);
  raw_chunks = inputs_of(y, tile_height) * raw_pitch;
}

bool PatchLayout::suits(const Convolution& conv) {
  const auto is_usual = [](const WindowAxis& a) {
    return a.dilation == 1 && a.stride <= std::min<int64_t>(a.kernel, 4);
  };
  const int64_t channels = conv.x.shape[1];
  const bool has_short_rows = channels * conv.window.width.kernel <= 32 && raw_grain(conv) > 1;
  return size_of(conv.x.dtype) == 2 && conv.groups == 1 && conv.window.rank == 2 &&
         conv.window.volume() > 1 && std::ranges::all_of(conv.window.axes(), is_usual) &&
         (channels % 8 == 0 || has_short_rows) && conv.y.shape[1] % 8 == 0 &&
         conv.y.extents().rows() < 1 << 30;
}

std::string PatchLayout::constants() const {
  const WindowAxis& y = conv.window.height;
  const WindowAxis& x = conv.window.width;
  return constants_text({{"channels", conv.x.shape[1]},
                         {"filters", conv.y.shape[1]},
                         {"in_height", y.in},
                         {"in_width", x.in},
                         {"out_height", y.out},
                         {"out_width", x.out},
                         {"kernel_x", x.kernel},
                         {"stride_y", y.stride},
                         {"stride_x", x.stride},
                         {"before_y", y.before},
                         {"before_x", x.before},
                         {"tile_height", tile_height},
                         {"tile_width", tile_width},
                         {"in_rows", inputs_of(y, tile_height)},
                         {"in_columns", inputs_of(x, tile_width)},
                         {"copies_rows", copies_rows},
                         {"taps", taps},
                         {"planes", planes},
                         {"pitch", pitch},
                         {"columns", columns},
                         {"phase_size", phase_size},
                         {"plane_size", plane_size},
                         {"raw_grain", copies_rows ? raw_grain(conv) : 8},
                         {"raw_pitch", std::max<int64_t>(raw_pitch, 1)}});
}

}  // namespace convolt::cuda
