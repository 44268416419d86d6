#if defined(CONVOLT_CPU_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_TRANSPOSE_INL
#undef CONVOLT_CPU_TRANSPOSE_INL
#else
#define CONVOLT_CPU_TRANSPOSE_INL
#endif

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// Writes the transpose of the `rows` × `columns` matrix at `from` to `to`.
inline void transpose(int64_t rows, int64_t columns, const float* from, int64_t from_pitch,
                      float* to, int64_t to_pitch) {
  int64_t done_rows = 0;
  int64_t done_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<float> four;
  done_rows = rows / 4 * 4;
  done_columns = columns / 4 * 4;
  // Sixteen rows at a time, so that each line of `to` is written whole.
  for (int64_t band = 0; band < done_rows; band += 16) {
    for (int64_t c = 0; c < done_columns; c += 4) {
      for (int64_t r = band; r < std::min(band + 16, done_rows); r += 4) {
        const auto row = [&](int i) CONVOLT_INLINE {
          return hn::LoadU(four, from + (r + i) * from_pitch + c);
        };
        const auto low_even = hn::InterleaveLower(four, row(0), row(2));
        const auto low_odd = hn::InterleaveLower(four, row(1), row(3));
        const auto high_even = hn::InterleaveUpper(four, row(0), row(2));
        const auto high_odd = hn::InterleaveUpper(four, row(1), row(3));
        float* corner = to + c * to_pitch + r;
        hn::StoreU(hn::InterleaveLower(four, low_even, low_odd), four, corner);
        hn::StoreU(hn::InterleaveUpper(four, low_even, low_odd), four, corner + to_pitch);
        hn::StoreU(hn::InterleaveLower(four, high_even, high_odd), four, corner + 2 * to_pitch);
        hn::StoreU(hn::InterleaveUpper(four, high_even, high_odd), four, corner + 3 * to_pitch);
      }
    }
  }
#endif
  for (int64_t r = done_columns == columns ? done_rows : 0; r < rows; ++r) {
    for (int64_t c = r < done_rows ? done_columns : 0; c < columns; ++c) {
      to[c * to_pitch + r] = from[r * from_pitch + c];
    }
  }
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
