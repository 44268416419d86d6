#if defined(CONVOLT_CPU_WINOGRAD_TRANSFORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_WINOGRAD_TRANSFORMS_INL
#undef CONVOLT_CPU_WINOGRAD_TRANSFORMS_INL
#else
#define CONVOLT_CPU_WINOGRAD_TRANSFORMS_INL
#endif

#include "backends/cpu/product/winograd_matrices.hpp"
#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// Row `row` of a matrix times a column of vectors. Once unrolled, zeros and ones cost nothing.
template <const auto& Matrix>
HWY_INLINE Vec row_times(int row, const Vec* column) {
  Vec sum = zeros();
  bool empty = true;
  CONVOLT_UNROLL for (int i = Matrix.columns - 1; i >= 0; --i) {
    const float factor = Matrix.at[row][i];
    if (factor == 0) continue;
    if (empty) {
      sum = factor == 1 ? column[i] : splat(factor) * column[i];
    } else {
      sum = factor == 1 ? sum + column[i] : hn::MulAdd(splat(factor), column[i], sum);
    }
    empty = false;
  }
  return sum;
}

/// Matrix · X · Matrixᵀ for a square X of vectors. `load(i)` and `store(i, value)` count elements
/// row by row.
template <const auto& Matrix, class Load, class Store>
HWY_INLINE void transform(const Load& load, const Store& store) {
  constexpr int in = Matrix.columns;
  constexpr int out = Matrix.rows;
  Vec half[out][in];
  for (int x = 0; x < in; ++x) {
    Vec column[in];
    CONVOLT_UNROLL for (int y = 0; y < in; ++y) column[y] = load(y * in + x);
    CONVOLT_UNROLL for (int y = 0; y < out; ++y) half[y][x] = row_times<Matrix>(y, column);
  }
  for (int y = 0; y < out; ++y) {
    Vec row[in];
    CONVOLT_UNROLL for (int x = 0; x < in; ++x) row[x] = half[y][x];
    CONVOLT_UNROLL for (int x = 0; x < out; ++x) store(y * out + x, row_times<Matrix>(x, row));
  }
}

/// Transforms `count` channels from one array of elements to another, in whole vectors.
template <const auto& Matrix>
void transform_array(const float* from, int64_t from_step, int64_t count, float* to,
                     int64_t to_step) {
  for (int64_t c = 0; c < count; c += lanes) {
    transform<Matrix>(
        [=](int i) CONVOLT_INLINE { return AllLanes::load(from + i * from_step + c); },
        [=](int i, Vec value) CONVOLT_INLINE { AllLanes::store(value, to + i * to_step + c); });
  }
}

/// The same from elements that lie anywhere. Spare lanes of the last vector become zeros.
template <const auto& Matrix>
void transform_gathered(const float* const* from, int64_t count, float* to, int64_t to_step) {
  for_each_vector(0, count, [=](int64_t c, auto io) CONVOLT_INLINE {
    transform<Matrix>([=](int i) CONVOLT_INLINE { return io.load(from[i] + c); },
                      [=](int i, Vec value)
                          CONVOLT_INLINE { AllLanes::store(value, to + i * to_step + c); });
  });
}

/// The transforms of one size of tile.
struct Transforms {
  int64_t tile;
  void (*input)(const float* const*, int64_t, float*, int64_t);
  void (*output_grad)(const float* const*, int64_t, float*, int64_t);
  void (*filter)(const float* const*, int64_t, float*, int64_t);
  void (*output)(const float*, int64_t, int64_t, float*, int64_t);
  void (*filter_grad)(const float*, int64_t, int64_t, float*, int64_t);

  static constexpr int64_t most_points = 36;

  int64_t side() const { return tile + 2; }
  int64_t points() const { return side() * side(); }

  template <int M>
  static Transforms of() {
    using W = WinogradMatrices<M>;
    return {M,
            transform_gathered<W::input>,
            transform_gathered<W::output_grad>,
            transform_gathered<W::filter>,
            transform_array<W::output>,
            transform_array<W::filter_grad>};
  }
};

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
