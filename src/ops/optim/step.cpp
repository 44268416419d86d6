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
  finish_step(*operands.raw_output<StepState>(0), operands.attrs().get<LossScaling>(),
              std::accumulate(losses.begin(), losses.end(), 0.0), std::ssize(losses));
}

}  // namespace

const OpDef find_overflow_op{"find_overflow", find_overflow};
const OpDef commit_statistics_op{"commit_statistics", commit_statistics};
const OpDef finish_step_op{"finish_step", finish};

}  // namespace convolt
