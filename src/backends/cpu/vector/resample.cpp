#include "ops/tensor/resample.hpp"

#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/resample.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

Kernel resample(const Problem& problem, Team team) {
  const ResampleTable table = ResampleTable::of(problem);
  const Extents from = problem.input().extents();
  const Extents to = problem.output().extents();
  const int64_t from_pitch = problem.input().row_pitch();
  const int64_t to_pitch = problem.output().row_pitch();
  return {[=](const Launch& launch) {
    team.for_elements(from.size() + to.size()).share(to.rows(), [&](Share rows) {
      const ResampleTable::View view = table.view();
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float* image =
            launch.input<float>() + row / to.positions * from.positions * from_pitch;
        float* sum = launch.output<float>() + row * to_pitch;
        bool is_first = true;
        const auto add = [&](int64_t source, double weight) {
          const float* pixel = image + source * from_pitch;
          const Vec factor = splat(static_cast<float>(weight));
          for_each_vector(0, to.channels, [=](int64_t c, auto io) CONVOLT_INLINE {
            io.store(hn::MulAdd(factor, io.load(pixel + c), is_first ? zeros() : io.load(sum + c)),
                     sum + c);
          });
          is_first = false;
        };
        if (!view.gather(static_cast<int>(row % to.positions), add))
          std::fill_n(sum, to.channels, static_cast<float>(table.filling));
      }
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(resample)

const KernelDefs kernels{{&resample_op, resample, Layouts::pitched},
                         {&resample_grad_op, resample, Layouts::pitched}};

}  // namespace
}  // namespace convolt::cpu
#endif
