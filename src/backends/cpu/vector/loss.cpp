// The losses that compare each output with a target of its own.

#include "ops/loss/loss.hpp"

#include "backends/cpu/vector/kernels.hpp"
#include "ops/optim/step_state.hpp"

namespace convolt::cpu {
namespace {

Kernel target_loss(const Problem& problem, Team team) {
  using Slot = TargetLoss;
  const bool binary = problem.is(bce_op);
  const int64_t batch = problem.input().shape[0];
  const int64_t size = problem.input().size() / batch;
  return {[=](const Launch& launch) {
    const float scale =
        launch.input<StepState>(Slot::state)->loss_scale / static_cast<float>(batch * size);
    const auto* outputs = launch.input<float>(Slot::outputs);
    const auto* targets = launch.input<float>(Slot::targets);
    auto* doutputs = launch.output<float>(Slot::doutputs);
    team.for_elements(8 * batch * size).share(batch, [&](Share share) {
      for (int64_t n = share.begin; n < share.end; ++n) {
        double sum = 0;
        for (int64_t i = n * size; i < (n + 1) * size; ++i) {
          const auto term = LossTerm<float>::of(binary, outputs[i], targets[i]);
          sum += term.loss;
          doutputs[i] = term.slope * scale;
        }
        launch.output<float>(Slot::losses)[n] = static_cast<float>(sum / size);
      }
    });
  }};
}

const KernelDefs kernels{{&bce_op, target_loss}, {&mse_op, target_loss}};

}  // namespace
}  // namespace convolt::cpu
