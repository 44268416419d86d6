#if defined(CONVOLT_CPU_DEPTHWISE_LINES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_DEPTHWISE_LINES_INL
#undef CONVOLT_CPU_DEPTHWISE_LINES_INL
#else
#define CONVOLT_CPU_DEPTHWISE_LINES_INL
#endif

#include <utility>

#include "backends/cpu/vector/simd-inl.hpp"

// The inner loops of a depthwise convolution, on lines in which each pixel is one vector. They take
// a strip of `Strip` pixels and up to seven taps at a time, and so need one load for about three
// multiplications. All of that fits into 16 registers.

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// `rows` × `taps` of a filter, over lines that are `line_step` apart.
struct LineWork {
  const float* pixels;  ///< Where the first tap of the first output lies.
  int64_t line_step;
  int64_t rows;
  int64_t taps;
  int64_t strips;
  int64_t tap_step;  ///< Between the weights of a row, or their gradients.
  int64_t row_step;  ///< Between the rows of the other factor.
};

/// Calls `body(first, piece)` for pieces that cover `taps`, where `piece` is a constant size.
template <class Body>
HWY_INLINE void in_pieces(int64_t taps, const Body& body) {
  int64_t first = 0;
  for (; first + 7 <= taps; first += 7) body(first, std::integral_constant<int, 7>());
  if (taps - first >= 5) body(std::exchange(first, first + 5), std::integral_constant<int, 5>());
  if (taps - first >= 3) body(std::exchange(first, first + 3), std::integral_constant<int, 3>());
  if (taps - first == 2) body(first, std::integral_constant<int, 2>());
  if (taps - first == 1) body(first, std::integral_constant<int, 1>());
}

/// Calls `visit(output, tap, pixel)` for all pairs, loading each pixel once.
template <int Strip, int Stride, int Taps, class Visitor>
HWY_INLINE void for_each_pair(const float* pixels, const Visitor& visit) {
  _Pragma("GCC unroll 24") for (int i = 0; i < (Strip - 1) * Stride + Taps; ++i) {
    const Vec pixel = AllLanes::load(pixels + i * lanes);
    CONVOLT_UNROLL for (int output = 0; output < Strip; ++output) {
      const int tap = i - output * Stride;
      if (tap >= 0 && tap < Taps) visit(output, tap, pixel);
    }
  }
}

/// Writes one line of sums, which start from the vector at `start`.
template <int Strip, int Stride>
void filter_line(const LineWork work, const float* weights, const float* start, float* line) {
  for (int64_t strip = 0; strip < work.strips; ++strip, line += Strip * lanes) {
    Vec sums[Strip];
    CONVOLT_UNROLL for (Vec& sum : sums) sum = AllLanes::load(start);
    in_pieces(work.taps, [&](int64_t first, auto piece) CONVOLT_INLINE {
      constexpr int count = decltype(piece)::value;
      const float* pixels = work.pixels + (strip * Strip * Stride + first) * lanes;
      const float* row = weights + first * work.tap_step;
      for (int64_t r = 0; r < work.rows; ++r, pixels += work.line_step, row += work.row_step) {
        Vec own[count];
        CONVOLT_UNROLL for (int tap = 0; tap < count; ++tap) own[tap] =
            AllLanes::load(row + tap * work.tap_step);
        for_each_pair<Strip, Stride, count>(
            pixels, [&](int output, int tap, Vec pixel) CONVOLT_INLINE {
              sums[output] = hn::MulAdd(own[tap], pixel, sums[output]);
            });
      }
    });
    CONVOLT_UNROLL for (int i = 0; i < Strip; ++i) AllLanes::store(sums[i], line + i * lanes);
  }
}

/// Adds to the gradients of one row of the filter, from `rows` lines of `slopes`.
template <int Strip, int Stride>
void correlate_lines(const LineWork work, const float* slopes, float* totals) {
  in_pieces(work.taps, [&](int64_t first, auto piece) CONVOLT_INLINE {
    constexpr int count = decltype(piece)::value;
    Vec sums[count];
    CONVOLT_UNROLL for (Vec& sum : sums) sum = zeros();
    for (int64_t r = 0; r < work.rows; ++r) {
      const float* pixels = work.pixels + r * work.line_step + first * lanes;
      const float* line = slopes + r * work.row_step;
      for (int64_t strip = 0; strip < work.strips;
           ++strip, pixels += Strip * Stride * lanes, line += Strip * lanes) {
        Vec own[Strip];
        CONVOLT_UNROLL for (int i = 0; i < Strip; ++i) own[i] = AllLanes::load(line + i * lanes);
        for_each_pair<Strip, Stride, count>(
            pixels, [&](int output, int tap, Vec pixel)
                        CONVOLT_INLINE { sums[tap] = hn::MulAdd(own[output], pixel, sums[tap]); });
      }
    }
    CONVOLT_UNROLL for (int tap = 0; tap < count; ++tap) {
      float* total = totals + (first + tap) * work.tap_step;
      AllLanes::store(AllLanes::load(total) + sums[tap], total);
    }
  });
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
