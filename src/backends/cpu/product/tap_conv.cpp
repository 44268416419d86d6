// A convolution whose windows mostly lie in the padding, as widely dilated ones do on a small map.
// Each tap is a product of its own, over just the outputs at which it reads a pixel.

#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/product/packed_weights.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/tap_conv.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/gemm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// One side of the rectangle of outputs that a tap reaches.
struct Side {
  int64_t count;
  int64_t x_step;
  int64_t y_step;
};

/// Adds one tap to a panel of one image's filters. `gemm` has the image, the weights and the panel.
void add_tap(const Window& window, int64_t row, int64_t column, Gemm gemm) {
  const Share lines = outputs_reached(window.height, row);
  const Share pixels = outputs_reached(window.width, column);
  if (lines.size() == 0 || pixels.size() == 0) return;
  const float* x =
      gemm.a.data + gemm.depth * (window.height.source(lines.begin, row) * window.width.in +
                                  window.width.source(pixels.begin, column));
  float* y = gemm.c + (lines.begin * window.width.out + pixels.begin) * gemm.c_step;
  Side across{pixels.size(), window.width.stride * gemm.depth, gemm.c_step};
  Side down{lines.size(), window.height.stride * window.width.in * gemm.depth,
            window.width.out * gemm.c_step};
  if (across.count < down.count) std::swap(across, down);
  gemm.rows = across.count;
  gemm.c_step = across.y_step;
  for (int64_t i = 0; i < down.count; ++i) {
    gemm.a = {x + i * down.x_step, across.x_step};
    gemm.addend = gemm.c = y + i * down.y_step;
    multiply(gemm);
  }
}

}  // namespace

Kernel tap_conv(const Product& product) {
  const Window window = product.conv.window;
  const int64_t channels = product.channels();
  const int64_t filters = product.filters();
  const Packing packing{window.volume() * channels, filters};
  const Kernel finish = epilogue(product.problem, product.team);
  const auto run = [=, team = product.team, batch = product.batch()](const Launch& launch,
                                                                     const float* packed) {
    team.balance(packing.panels() * batch, [&](int64_t item, int) {
      const int64_t example = item % batch;
      const int64_t first = item / batch * panel_width;
      Gemm gemm{.columns = std::min(panel_width, filters - first),
                .depth = channels,
                .a = {launch.input<float>() + example * window.inputs() * channels},
                .b = packing.at(packed, first),
                .c = launch.output<float>() + example * window.outputs() * filters + first,
                .c_step = filters};
      for (int64_t pixel = 0; pixel < window.outputs(); ++pixel)
        std::fill_n(gemm.c + pixel * filters, gemm.columns, 0);
      for (int64_t tap = 0; tap < window.volume();
           ++tap, gemm.b.data += channels * gemm.b.depth_step)
        add_tap(window, tap / window.width.kernel, tap % window.width.kernel, gemm);
    });
    finish.enqueue(launch);
  };
  const auto pack = [=, team = product.team](const float* weights, float* packed) {
    packing.pack(weights, true, packed, team);
  };
  return with_packed_weights(product, {}, packing.size(), pack, run);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {

CONVOLT_DISPATCH_PRODUCT(tap_conv)

Share outputs_reached(const WindowAxis& axis, int64_t tap) {
  const auto first_from = [&](int64_t place) {
    return std::min(ceil_div(std::max<int64_t>(place - axis.source(0, tap), 0), axis.stride),
                    axis.out);
  };
  return {first_from(0), first_from(axis.in)};
}

}  // namespace convolt::cpu
#endif
