#if defined(CONVOLT_CPU_GEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_GEMM_INL
#undef CONVOLT_CPU_GEMM_INL
#else
#define CONVOLT_CPU_GEMM_INL
#endif

#include "backends/cpu/product/lookahead.hpp"
#include "backends/cpu/vector/simd-inl.hpp"
#include "ops/nn/activation.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// A tile of the result stays in registers. It is this wide at most.
constexpr int64_t panel_width = lanes * (HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2);

/// How much a kernel counts on staying in a core's L2 cache.
constexpr int64_t cached_floats = 64 << 10;

/// The rows of a tile of that width.
constexpr int64_t tile_rows = 6;

/// The floats from one row of a buffer to the next: an odd number of cache lines, so that a column
/// spreads over all of the cache's sets.
constexpr int64_t odd_pitch(int64_t floats_in_row) {
  return (ceil_div(floats_in_row, 16) | 1) * 16;
}

/// A product's left factor: element (row, k) is at `row * row_step + k * depth_step`.
struct Rows {
  const float* data;
  int64_t row_step;
  int64_t depth_step = 1;

  /// If not 0, k starts anew after so many elements, `segment_step` from its last start.
  int64_t segment = 0;
  int64_t segment_step = 0;
};

/// The right factor, in panels of `panel_width` columns. Row k of a panel is at
/// `panel * panel_step + k * depth_step`, and can be read to the end of its last vector.
struct Panels {
  const float* data;
  int64_t depth_step;
  int64_t panel_step = panel_width;
  bool streams = false;  ///< It lies in one piece and outgrows the cache, so it is fetched ahead.
};

/// A right factor laid out so that a product reads it from start to end.
struct Packing {
  int64_t depth;
  int64_t columns;

  int64_t panels() const { return ceil_div(columns, panel_width); }
  int64_t depth_step() const { return std::min(panel_width, round_up(columns, lanes)); }
  int64_t panel_step() const { return depth * depth_step(); }
  int64_t size() const { return panels() * panel_step(); }

  /// From the panel that starts at `column`.
  Panels at(const float* packed, int64_t column) const {
    return {packed + column / panel_width * panel_step(), depth_step(), panel_step(),
            size() > cached_floats};
  }

  /// Packs a dense matrix, depth × columns, or if `transposed` columns × depth.
  void pack(const float* matrix, bool transposed, float* packed, Team team) const;
};

/// c = activation(a · b + addend + bias)
struct Gemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Rows a;
  Panels b;
  float* c;
  int64_t c_step;
  const float* addend = nullptr;  ///< Lies as `c` does, and may be `c`.
  const float* bias = nullptr;    ///< By column.
  Activation activation;
};

/// On the calling thread. It passes over `a` once for each panel, so that should fit in the cache.
void multiply(const Gemm& gemm, Lookahead& ahead);

inline void multiply(const Gemm& gemm) {
  Lookahead none;
  multiply(gemm, none);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
