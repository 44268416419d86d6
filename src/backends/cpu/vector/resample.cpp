#include "ops/tensor/resample.hpp"

#include <utility>

#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/resample.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

namespace {

/// to = weight × from, or with `Adds` to += that, for pixels that lie so far apart.
template <bool Adds>
HWY_INLINE void blend(double weight, const float* from, int64_t from_pitch, float* to,
                      int64_t pixels, int64_t channels) {
  const Vec factor = splat(static_cast<float>(weight));
  if (from_pitch == channels) channels *= std::exchange(pixels, 1);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, from += from_pitch, to += channels) {
    for_each_vector(0, channels, [=](int64_t c, auto io) CONVOLT_INLINE {
      io.store(Adds ? hn::MulAdd(factor, io.load(from + c), io.load(to + c))
                    : factor * io.load(from + c),
               to + c);
    });
  }
}

using Taps = std::span<const ResampleTable::Tap>;

/// One pixel from those of a line.
HWY_INLINE void gather_pixel(Taps taps, const float* line, int64_t pitch, int64_t channels,
                             Vec filling, float* to) {
  for_each_vector(0, channels, [=](int64_t c, auto io) CONVOLT_INLINE {
    Vec sum = taps.empty() ? filling : zeros();
    for (const auto& [source, weight] : taps)
      sum = hn::MulAdd(splat(static_cast<float>(weight)), io.load(line + source * pitch + c), sum);
    io.store(sum, to + c);
  });
}

}  // namespace

/// For each line of the result, it first blends the lines that it comes from, and then their
/// pixels.
Kernel resample(const Problem& problem, Team all) {
  const ResampleTable table = ResampleTable::of(problem);
  const Extents from = problem.input().extents();
  const Extents to = problem.output().extents();
  const int64_t from_pitch = problem.input().row_pitch();
  const int64_t to_pitch = problem.output().row_pitch();
  const Team team = all.for_elements(from.size() + to.size());
  const int64_t planes = table.out[0];
  const int64_t height = table.out[1];
  const int64_t width = table.out[2];
  ScratchPlan plan;
  const Slot<float> slot = plan.add(table.in[2] * from.channels, team.size());
  const auto taps_at = [](const ResampleTable& t, int64_t place) {
    return Taps(t.taps.data() + t.starts[place], t.taps.data() + t.starts[place + 1]);
  };
  const auto run = [=](const Launch& launch) {
    team.share(to.batch * planes * height, [&](Share lines) {
      float* blended = slot.in(launch.scratch, lines.member);
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        const Taps deep = taps_at(table, line / height % planes);
        const Taps down = taps_at(table, planes + line % height);
        const float* image =
            launch.input<float>() + line / height / planes * from.positions * from_pitch;
        const float* source = nullptr;
        for (const ResampleTable::Tap& z : deep) {
          for (const ResampleTable::Tap& y : down) {
            const float* own =
                image + (int64_t{z.source} * table.in[1] + y.source) * table.in[2] * from_pitch;
            const double weight = z.weight * y.weight;
            if (deep.size() * down.size() == 1 && weight == 1) {
              source = own;
              continue;
            }
            (source == nullptr ? blend<false> : blend<true>)(weight, own, from_pitch, blended,
                                                             table.in[2], from.channels);
            source = blended;
          }
        }
        const int64_t pitch = source == blended ? from.channels : from_pitch;
        const Vec filling = splat(static_cast<float>(table.filling));
        float* pixel = launch.output<float>() + line * width * to_pitch;
        for (int64_t x = 0; x < width; ++x, pixel += to_pitch) {
          gather_pixel(source == nullptr ? Taps() : taps_at(table, planes + height + x), source,
                       pitch, from.channels, filling, pixel);
        }
      }
    });
  };
  return {run, plan.bytes()};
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
