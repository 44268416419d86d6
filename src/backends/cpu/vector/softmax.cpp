#include "ops/nn/softmax.hpp"
#include "backends/cpu/scratch.hpp"

#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/loss/loss.hpp"
#include "ops/optim/step_state.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/softmax.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// log(sum(exp(x))) in two parts, which are subtracted in turn: their sum would round away the
/// second where the first is large.
struct LogSum {
  float largest;
  float rest;

  LogSum(const float* x, int64_t length) {
    const Vec lowest = splat(-INFINITY);
    Vec top = lowest;
    for_each_vector(0, length, [&](int64_t i, auto io) CONVOLT_INLINE {
      top = hn::Max(top, io.fill(io.load(x + i), lowest));
    });
    top = hn::MaxOfLanes(floats, top);
    Vec sum = zeros();
    for_each_vector(0, length, [&](int64_t i, auto io) CONVOLT_INLINE {
      sum += io.fill(exponential(io.load(x + i) - top), zeros());
    });
    largest = hn::GetLane(top);
    rest = std::log(sum_of_lanes(sum));
  }

  HWY_INLINE Vec log_probability(Vec x) const { return x - splat(largest) - splat(rest); }
};

void forward_line(const float* x, const float*, int64_t length, bool log, float* y) {
  const LogSum total(x, length);
  for_each_vector(0, length, [&](int64_t i, auto io) CONVOLT_INLINE {
    const Vec log_p = total.log_probability(io.load(x + i));
    io.store(log ? log_p : exponential(log_p), y + i);
  });
}

void backward_line(const float* dy, const float* y, int64_t length, bool log, float* dx) {
  Vec sum = zeros();
  for_each_vector(0, length, [&](int64_t i, auto io) CONVOLT_INLINE {
    sum += log ? io.load(dy + i) : io.load(dy + i) * io.load(y + i);
  });
  sum = hn::SumOfLanes(floats, sum);
  for_each_vector(0, length, [&](int64_t i, auto io) CONVOLT_INLINE {
    const Vec gradient = io.load(dy + i);
    const Vec value = io.load(y + i);
    io.store(log ? gradient - exponential(value) * sum : value * (gradient - sum), dx + i);
  });
}

/// Runs one of the two above on each line. A line that isn't contiguous goes through copies.
Kernel by_lines(const Problem& problem, Team team, decltype(forward_line)* compute) {
  const Lines lines = Lines::of(problem.input(), problem.attrs.get<SoftmaxSettings>().axis);
  const bool log = problem.attrs.get<SoftmaxSettings>().log;
  team = team.for_elements(8 * problem.input().size());
  ScratchPlan plan;
  const Slot<float> copies = plan.add(lines.stride == 1 ? 0 : 3 * lines.length, team.size());
  const auto run = [=](const Launch& launch) {
    team.share(lines.count, [&](Share share) {
      float* copy = copies.in(launch.scratch, share.member);
      for (int64_t line = share.begin; line < share.end; ++line) {
        const int64_t first = lines.offset(line, 0);
        const auto input = [&](int slot) -> const float* {
          const auto* values = launch.input<float>(slot);
          if (values == nullptr) return nullptr;
          if (lines.stride == 1) return values + first;
          float* to = copy + (1 + slot) * lines.length;
          for (int64_t i = 0; i < lines.length; ++i) to[i] = values[first + i * lines.stride];
          return to;
        };
        float* output = launch.output<float>() + first;
        compute(input(0), input(1), lines.length, log, lines.stride == 1 ? output : copy);
        for (int64_t i = 0; lines.stride != 1 && i < lines.length; ++i) {
          output[i * lines.stride] = copy[i];
        }
      }
    });
  };
  return {run, plan.bytes()};
}

}  // namespace

Kernel softmax(const Problem& problem, Team team) { return by_lines(problem, team, forward_line); }

Kernel softmax_grad(const Problem& problem, Team team) {
  return by_lines(problem, team, backward_line);
}

Kernel cross_entropy(const Problem& problem, Team team) {
  const Extents e = problem.input().extents();
  const auto smoothing = static_cast<float>(problem.attrs.get<LabelSmoothing>().share);
  const float spread = smoothing / static_cast<float>(e.channels);
  return {[=](const Launch& launch) {
    const float scale =
        launch.input<StepState>(CrossEntropy::state)->loss_scale / static_cast<float>(e.batch);
    const auto* labels = launch.input<int32_t>(CrossEntropy::labels);
    team.for_elements(8 * e.size()).share(e.batch, [&](Share share) {
      for (int64_t n = share.begin; n < share.end; ++n) {
        const float* logits = launch.input<float>(CrossEntropy::logits) + n * e.channels;
        float* dlogits = launch.output<float>(CrossEntropy::dlogits) + n * e.channels;
        const int32_t label = labels[n];
        const float own = 1 - smoothing;
        const LogSum total(logits, e.channels);
        // A term of weight 0 is left out, since its logarithm may be infinite.
        Vec sum = zeros();
        for_each_vector(0, e.channels, [&](int64_t c, auto io) CONVOLT_INLINE {
          const Vec log_p = total.log_probability(io.load(logits + c));
          const Vec target = splat(spread);
          sum += io.fill(hn::IfThenElseZero(target > zeros(), target * log_p), zeros());
          io.store((exponential(log_p) - target) * splat(scale), dlogits + c);
        });
        dlogits[label] -= own * scale;
        float loss = -sum_of_lanes(sum);
        if (own > 0) loss -= own * (logits[label] - total.largest - total.rest);
        launch.output<float>(CrossEntropy::losses)[n] = loss;
      }
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(softmax)
CONVOLT_DISPATCH(softmax_grad)
CONVOLT_DISPATCH(cross_entropy)

const KernelDefs kernels{
    {&softmax_op, softmax}, {&softmax_grad_op, softmax_grad}, {&cross_entropy_op, cross_entropy}};

}  // namespace
}  // namespace convolt::cpu
#endif
