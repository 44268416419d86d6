#include <bit>

#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/dropout.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/dropout.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

Kernel dropout(const Problem& problem, Team team) {
  const DropoutMask mask = DropoutMask::of(problem);
  const Extents e = problem.input().extents();
  return {[=](const Launch& launch) {
    // Drawing an element's bits takes several times as long as moving it.
    team.for_elements(16 * e.size()).share(e.rows(), [&](Share share) {
      constexpr int64_t run = 256;
      const StepState state = *launch.input<StepState>(1);
      const Vec threshold = splat(static_cast<float>(mask.threshold));
      const Vec scale = splat(static_cast<float>(mask.scale));
      for (int64_t row = share.begin; row < share.end; ++row) {
        for (int64_t first = 0; first < e.channels; first += run) {
          const int64_t count = std::min(run, e.channels - first);
          uint16_t draws[run];
          for (int64_t c = 0; c < count; c += DropoutMask::group) {
            static_assert(std::endian::native == std::endian::little);
            std::memcpy(draws + c, mask.bits(state, row, first + c).word, sizeof(RandomBits));
          }
          const float* x = launch.input<float>() + row * e.channels + first;
          float* y = launch.output<float>() + row * e.channels + first;
          for_each_vector(0, count, [&](int64_t c, auto io) CONVOLT_INLINE {
            const Mask kept = io.load(draws + c) >= threshold;
            io.store(hn::IfThenElseZero(kept, io.load(x + c) * scale), y + c);
          });
        }
      }
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH(dropout)
}  // namespace convolt::cpu
#endif
