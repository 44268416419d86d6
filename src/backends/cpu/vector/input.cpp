#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/input/load_batch.hpp"
#include "ops/tensor/rearrange.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/input.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/strips-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// Copies one line of an example's pixels, changed as the augmentation says, to float.
template <class T>
void gather_line(const BatchSampler& sampler, const ImageChange& change, const T* example, int y,
                 const float* factors, const float* offsets, float* line) {
  const Extents e = sampler.examples;
  const int64_t channel_step = e.offset(0, 1, 0);
  for (int x = 0; x < sampler.width; ++x, line += e.channels) {
    const int64_t source = sampler.source(change, y, x);
    if (source < 0) {
      std::fill_n(line, e.channels, 0);
      continue;
    }
    const T* pixel = example + e.offset(0, 0, source);
    for (int64_t c = 0; c < e.channels; ++c) {
      line[c] = sample_value(pixel[c * channel_step]) * factors[c] + offsets[c];
    }
  }
}

template <class T>
Kernel load_batch_of(const Problem& problem, Team team) {
  const BatchSampler sampler = BatchSampler::of(problem);
  const Extents out = problem.output().extents();
  constexpr bool has_vector_load = !std::is_same_v<T, uint16_t>;
  const bool verbatim =
      has_vector_load && !sampler.augments() && problem.input().lies_as(Layout::channels_last);
  const int64_t line_size = sampler.width * out.channels;
  const Strips strips(TensorType{DType::f32, {sampler.width, out.channels}}, Team(1));
  ScratchPlan plan;
  const Slot<float> slot = plan.add(strips.width(), 2);
  const auto run = [=](const Launch& launch) {
    const auto* state = launch.input<StepState>(LoadBatch::state);
    const auto* order = launch.input<int32_t>(LoadBatch::order);
    const auto* normalization = launch.input<float>(LoadBatch::normalization);
    float* factors = slot.in(launch.scratch, 0);
    float* offsets = slot.in(launch.scratch, 1);
    for (int64_t c = 0; c < out.channels; ++c) {
      factors[c] = normalization == nullptr ? 1 : normalization[c];
      offsets[c] = normalization == nullptr ? -0.0F : normalization[out.channels + c];
    }
    strips.repeat(factors);
    strips.repeat(offsets);

    team.for_elements(2 * out.size()).share(out.batch * sampler.height, [&](Share share) {
      for (int64_t line = share.begin; line < share.end;) {
        const int64_t n = line / sampler.height;
        const int64_t index = sampler.example(state, order, n);
        const T* example =
            launch.input<T>(LoadBatch::examples) + sampler.examples.offset(index, 0, 0);
        const ImageChange change = sampler.change(state, order, n);
        for (; line < std::min(share.end, (n + 1) * sampler.height); ++line) {
          const auto y = static_cast<int>(line - n * sampler.height);
          float* to = launch.output<float>(LoadBatch::x) + line * line_size;
          if (!verbatim) {
            gather_line(sampler, change, example, y, factors, offsets, to);
          } else if constexpr (has_vector_load) {
            const T* from = example + y * line_size;
            strips.sweep(0, strips.count(), [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
              const Vec value = io.load(from + i);
              io.store(hn::MulAdd(value, io.load(factors + column), io.load(offsets + column)),
                       to + i);
            });
          }
        }
      }
    });

    auto* labels = launch.output<int32_t>(LoadBatch::batch_labels);
    for (int64_t n = 0; labels != nullptr && n < out.batch; ++n) {
      labels[n] = launch.input<int32_t>(LoadBatch::labels)[sampler.example(state, order, n)];
    }
  };
  return {run, plan.bytes()};
}

}  // namespace

Kernel load_batch(const Problem& problem, Team team) {
  return with_sample_type(problem.input().dtype,
                          [&]<class T>() { return load_batch_of<T>(problem, team); });
}

Kernel change_layout(const Problem& problem, Team team) {
  const Extents e = problem.input().extents();
  team = team.for_elements(2 * e.size());
  if (problem.input().lies_as(problem.output().layout)) {
    return {[=](const Launch& launch) {
      team.share(e.size(), [&](Share share) {
        std::copy_n(launch.input<float>() + share.begin, share.size(),
                    launch.output<float>() + share.begin);
      });
    }};
  }
  // A piece stays in the cache, and lets the threads share a single example.
  const int64_t piece = round_up(ceil_div(int64_t{1} << 14, e.channels), 16);
  const int64_t pieces = ceil_div(e.positions, piece);
  return {[=](const Launch& launch) {
    team.share(e.batch * pieces, [&](Share share) {
      for (int64_t i = share.begin; i < share.end; ++i) {
        const int64_t first = i % pieces * piece;
        const int64_t count = std::min(piece, e.positions - first);
        const int64_t example = i / pieces * e.positions * e.channels;
        const float* from = launch.input<float>() + example;
        float* to = launch.output<float>() + example;
        if (e.channels_last) {
          transpose(count, e.channels, from + first * e.channels, e.channels, to + first,
                    e.positions);
        } else {
          transpose(e.channels, count, from + first, e.positions, to + first * e.channels,
                    e.channels);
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

CONVOLT_DISPATCH(change_layout)
CONVOLT_DISPATCH(load_batch)

const KernelDefs kernels{{&convert_op, change_layout, Layouts::either},
                         {&load_batch_op, load_batch, Layouts::either}};

}  // namespace
}  // namespace convolt::cpu
#endif
