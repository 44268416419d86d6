#include "train/loss_total.hpp"

#include "core/internals.hpp"
#include "session/network_state.hpp"

namespace convolt {

LossTotal loss_total(Network& network) {
  const StepState state = Internals::state(network).training.state();
  return {state.loss_sum, state.loss_examples};
}

void reset_loss_total(Network& network) {
  Internals::state(network).training.edit_state([](StepState& state) {
    state.loss_sum = 0;
    state.loss_examples = 0;
  });
}

}  // namespace convolt
