#include "ops/optim/average.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void average(Operands& operands) {
  const double rate =
      operands.attrs().get<AverageSettings>().rate(*operands.raw_input<StepState>(2));
  std::ranges::transform(operands.input(0), operands.input(1), operands.output().begin(),
                         [rate](double old, double now) { return old + rate * (now - old); });
}

void swap_average(Operands& operands) {
  std::ranges::copy(operands.input(1), operands.output(0).begin());
  std::ranges::copy(operands.input(0), operands.output(1).begin());
  if (!operands.output(2).empty()) std::ranges::copy(operands.input(1), operands.output(2).begin());
}

}  // namespace

const OpDef average_op{"average", average};
const OpDef swap_average_op{"swap_average", swap_average};

}  // namespace convolt
