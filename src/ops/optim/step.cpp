#include "ops/optim/step.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void find_overflow(Operands& operands) {
  for (const double value : operands.input()) {
    if (!std::isfinite(value)) operands.raw_output<StepState>(0)->overflow = 1;
  }
}

void commit_statistics(Operands& operands) {
  const int target = operands.raw_input<StepState>(0)->overflow != 0 ? 1 : 0;
  std::memcpy(operands.raw_output<void>(target), operands.raw_output<void>(1 - target),
              operands.problem().output().bytes());
}

void finish(Operands& operands) {
  const auto losses = operands.input();
  finish_step(*operands.raw_output<StepState>(0), loss_scaling_of(operands.attrs()),
              std::accumulate(losses.begin(), losses.end(), 0.0), std::ssize(losses));
}

}  // namespace

const OpDef find_overflow_op{"find_overflow", find_overflow};
const OpDef commit_statistics_op{"commit_statistics", commit_statistics};
const OpDef finish_step_op{"finish_step", finish};

Attrs attrs_of(const LossScaling& scaling) {
  return {{"grow_every", int64_t{scaling.grow_every}},
          {"shrink_after", int64_t{scaling.shrink_after}},
          {"growth", scaling.growth},
          {"backoff", scaling.backoff},
          {"min", scaling.min}};
}

LossScaling loss_scaling_of(const Attrs& attrs) {
  return {.grow_every = static_cast<int>(attrs.integer("grow_every")),
          .shrink_after = static_cast<int>(attrs.integer("shrink_after")),
          .growth = attrs.number("growth"),
          .backoff = attrs.number("backoff"),
          .min = attrs.number("min")};
}

}  // namespace convolt
