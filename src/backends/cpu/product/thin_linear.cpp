#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/thin_linear.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// y[i] = x · weights[i] for N neighbouring rows of the weights.
template <int N>
HWY_INLINE void dot_products(const float* x, const float* weights, int64_t length, float* y) {
  Vec sums[N];
  CONVOLT_UNROLL for (int n = 0; n < N; ++n) sums[n] = zeros();
  for_each_vector(0, length, [&](int64_t i, auto io) CONVOLT_INLINE {
    const Vec value = io.load(x + i);
    CONVOLT_UNROLL for (int n = 0; n < N; ++n) {
      sums[n] = hn::MulAdd(value, io.load(weights + n * length + i), sums[n]);
    }
  });
  CONVOLT_UNROLL for (int n = 0; n < N; ++n) y[n] = sum_of_lanes(sums[n]);
}

/// The sum of `count` rows, each times its factor, in the columns of `share`.
HWY_INLINE void combine_rows(int64_t count, const float* factors, int64_t factor_step,
                             const float* rows, int64_t length, Share share, float* sum) {
  for_each_vector(share.begin, share.end, [&](int64_t i, auto io) CONVOLT_INLINE {
    io.store(splat(factors[0]) * io.load(rows + i), sum + i);
  });
  for (int64_t row = 1; row < count; ++row) {
    const Vec factor = splat(factors[row * factor_step]);
    for_each_vector(share.begin, share.end, [&](int64_t i, auto io) CONVOLT_INLINE {
      io.store(hn::MulAdd(factor, io.load(rows + row * length + i), io.load(sum + i)), sum + i);
    });
  }
}

}  // namespace

Kernel thin_linear(const Product& product) {
  const int64_t batch = product.batch();
  const int64_t in = product.channels();
  const int64_t out = product.filters();
  const Team team = product.team;
  if (product.pass == Product::Pass::data_grad) {
    return {[=](const Launch& launch) {
      team.share(in, [&](Share share) {
        for (int64_t n = 0; n < batch; ++n) {
          combine_rows(out, launch.input<float>(0) + n * out, 1, launch.input<float>(1), in, share,
                       launch.output<float>() + n * in);
        }
      });
    }};
  }
  if (product.pass == Product::Pass::weight_grad) {
    return {[=](const Launch& launch) {
      team.share(out, [&](Share share) {
        for (int64_t k = share.begin; k < share.end; ++k) {
          combine_rows(batch, launch.input<float>(0) + k, out, launch.input<float>(1), in, {0, in},
                       launch.output<float>() + k * in);
        }
      });
    }};
  }
  return {[=, finish = cpu::epilogue(product.problem, team)](const Launch& launch) {
    team.share(out, [&](Share share) {
      for (int64_t k = share.begin, count = 0; k < share.end; k += count) {
        count = k + 4 <= share.end ? 4 : 1;
        const float* weights = launch.input<float>(Weighted::weight) + k * in;
        for (int64_t n = 0; n < batch; ++n) {
          const float* x = launch.input<float>(Weighted::x) + n * in;
          float* y = launch.output<float>() + n * out + k;
          count == 4 ? dot_products<4>(x, weights, in, y) : dot_products<1>(x, weights, in, y);
        }
      }
    });
    finish.enqueue(launch);
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH_PRODUCT(thin_linear)
}  // namespace convolt::cpu
#endif
