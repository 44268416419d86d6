#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "ops/tensor/multiply.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/broadcast.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// Where the pixel number `index` of a shape lies in both factors.
struct Factors {
  Ints a, b;  ///< Their strides.

  std::pair<int64_t, int64_t> offsets(const Shape& shape, int64_t index) const {
    std::pair<int64_t, int64_t> found;
    for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      found.first += index % shape[axis] * a[axis];
      found.second += index % shape[axis] * b[axis];
    }
    return found;
  }
};

}  // namespace

Kernel multiply(const Problem& problem, Team team) {
  const Shape all = product_shape(problem);
  const Factors factors{broadcast_strides(problem.input(0), all.size()),
                        broadcast_strides(problem.input(1), all.size())};
  // The pixels of the output, and those that are summed into each.
  Shape kept = problem.output().shape;
  kept.resize(all.size(), 1);
  Shape summed(all.size());
  std::ranges::transform(all, kept, summed.begin(), std::divides());
  const int64_t channels = all[1];
  const int64_t width = std::exchange(kept[1], 1);
  summed[1] = 1;
  const int64_t terms = element_count(summed);
  const int64_t pixels = element_count(kept);
  return {[=](const Launch& launch) {
    team.for_elements(2 * pixels * terms * channels).share(pixels, [&](Share rows) {
      const bool a_repeats = factors.a[1] == 0;
      const bool b_repeats = factors.b[1] == 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        float* y = launch.output<float>() + row * width;
        const auto start = factors.offsets(kept, row);
        std::fill_n(y, width, 0.0F);
        for (int64_t term = 0; term < terms; ++term) {
          const auto step = factors.offsets(summed, term);
          const float* a = launch.input<float>(0) + start.first + step.first;
          const float* b = launch.input<float>(1) + start.second + step.second;
          for_each_vector(0, channels, [=](int64_t c, auto io) CONVOLT_INLINE {
            const Vec product =
                (a_repeats ? splat(*a) : io.load(a + c)) * (b_repeats ? splat(*b) : io.load(b + c));
            if (width == channels) return io.store(io.load(y + c) + product, y + c);
            *y += sum_of_lanes(io.fill(product, zeros()));
          });
        }
      }
    });
  }};
}

Kernel add_bias(const Problem& problem, Team team) {
  const Extents e = problem.input().extents();
  const int64_t x_pitch = problem.input().row_pitch();
  const int64_t y_pitch = problem.output().row_pitch();
  return {[=](const Launch& launch) {
    team.for_elements(2 * e.size()).share(e.rows(), [&](Share rows) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        float* y = launch.output<float>() + row * y_pitch;
        std::copy_n(launch.input<float>() + row * x_pitch, e.channels, y);
        add_to(y, launch.input<float>(1), e.channels);
      }
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(multiply)
CONVOLT_DISPATCH(add_bias)

const KernelDefs kernels{{&add_bias_op, add_bias, Layouts::pitched}, {&multiply_op, multiply}};

}  // namespace
}  // namespace convolt::cpu
#endif
