#include "ops/nn/upsample.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/upsample.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

Kernel upsample(const Problem& problem, Team team) {
  const std::vector<Resampling> axes = Resampling::of(problem);
  const Extents from = problem.input().extents();
  const Extents to = problem.output().extents();
  const int64_t from_pitch = problem.input().row_pitch();
  const int64_t to_pitch = problem.output().row_pitch();
  return {[=](const Launch& launch) {
    team.for_elements(from.size() + to.size()).share(to.rows(), [&](Share rows) {
      const int width = axes[2].written();
      const int height = axes[1].written();
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float* image =
            launch.input<float>() + row / to.positions * from.positions * from_pitch;
        float* sum = launch.output<float>() + row * to_pitch;
        const auto position = static_cast<int>(row % to.positions);
        std::fill_n(sum, to.channels, 0.0F);
        gather<float>(
            axes[0], axes[1], axes[2], position / width / height, position / width % height,
            position % width, [&](int64_t source, float weight) {
              const float* pixel = image + source * from_pitch;
              for_each_vector(0, to.channels, [=](int64_t c, auto io) CONVOLT_INLINE {
                io.store(hn::MulAdd(splat(weight), io.load(pixel + c), io.load(sum + c)), sum + c);
              });
            });
      }
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(upsample)

const KernelDefs kernels{{&upsample_op, upsample, Layouts::pitched},
                         {&upsample_grad_op, upsample, Layouts::pitched}};

}  // namespace
}  // namespace convolt::cpu
#endif
