#include "ops/optim/adamw.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void adamw_update(Operands& operands) {
  const StepState& state = *operands.raw_input<StepState>(AdamW::state);
  if (!state.updates_weights()) return;
  const auto step = AdamWStep<double>::of(operands.attrs().get<UpdateRule>(), state);
  const auto gradient = operands.input(AdamW::gradient);
  const auto weights = operands.output(AdamW::new_weights);
  const auto mean = operands.output(AdamW::new_mean);
  const auto mean_square = operands.output(AdamW::new_mean_square);
  std::ranges::copy(operands.input(AdamW::weights), weights.begin());
  std::ranges::copy(operands.input(AdamW::mean), mean.begin());
  std::ranges::copy(operands.input(AdamW::mean_square), mean_square.begin());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    step.apply(gradient[i], weights[i], mean[i], mean_square[i]);
  }
  write_working_copy(weights, operands.output(AdamW::working_copy));
}

}  // namespace

const OpDef adamw_op{"adamw", adamw_update};

}  // namespace convolt
