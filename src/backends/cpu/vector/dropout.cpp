#include <bit>

#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/nn/dropout.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/dropout.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t run = 256;

/// The 16 bits of each of `count` channels from `first` on. The compiler spreads the draws over the
/// lanes, so that the generator is written only once.
HWY_FLATTEN void draw_bits(const DropoutMask mask, const StepState state, int64_t row,
                           int64_t first, int64_t count, uint16_t* draws) {
  constexpr int group = DropoutMask::group;
  uint32_t words[run / group][4];
  const int64_t groups = ceil_div(count, group);
  const int64_t first_group = first / group;
  for (int64_t batch = 0; batch < groups; batch += lanes) {
    for (int i = 0; i < lanes; ++i) {
      const RandomBits drawn = mask.bits_of_group(state, row, first_group + batch + i);
      CONVOLT_UNROLL for (int word = 0; word < 4; ++word) words[batch + i][word] = drawn.word[word];
    }
  }
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(draws, words, groups * sizeof(RandomBits));
}

}  // namespace

Kernel dropout(const Problem& problem, Team team) {
  const DropoutMask mask = DropoutMask::of(problem);
  const Extents e = problem.input().extents();
  return {[=](const Launch& launch) {
    // Drawing an element's bits takes several times as long as moving it.
    team.for_elements(8 * e.size()).share(e.rows(), [&](Share share) {
      const StepState state = *launch.input<StepState>(1);
      const Vec threshold = splat(static_cast<float>(mask.threshold));
      const Vec scale = splat(static_cast<float>(mask.scale));
      for (int64_t row = share.begin; row < share.end; ++row) {
        for (int64_t first = 0; first < e.channels; first += run) {
          const int64_t count = std::min(run, e.channels - first);
          uint16_t draws[run];
          draw_bits(mask, state, row, first, count, draws);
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
namespace {

CONVOLT_DISPATCH(dropout)

const KernelDefs kernels{{&dropout_op, dropout}};

}  // namespace
}  // namespace convolt::cpu
#endif
