#include "ops/loss/loss.hpp"

#include <cmath>

#include "ops/definition.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/optim/step_state.hpp"

namespace convolt {
namespace {

void cross_entropy(Operands& operands) {
  const Lines rows = Lines::of(operands.problem().input(), 1);
  const double smoothing = operands.attrs().get<LabelSmoothing>().share;
  const double scale = operands.raw_input<StepState>(CrossEntropy::state)->loss_scale;
  const auto* labels = operands.raw_input<int32_t>(CrossEntropy::labels);
  const auto logits = operands.input(CrossEntropy::logits);
  const auto losses = operands.output(CrossEntropy::losses);
  const auto dlogits = operands.output(CrossEntropy::dlogits);
  for (int64_t n = 0; n < rows.count; ++n) {
    const LogSoftmax log_softmax(logits, rows, n);
    for (int64_t c = 0; c < rows.length; ++c) {
      const double target =
          (c == labels[n] ? 1 - smoothing : 0) + smoothing / static_cast<double>(rows.length);
      const double log_p = log_softmax(logits[rows.offset(n, c)]);
      if (target > 0) losses[n] -= target * log_p;
      dlogits[rows.offset(n, c)] =
          (std::exp(log_p) - target) * scale / static_cast<double>(rows.count);
    }
  }
}

template <bool Binary>
void target_loss(Operands& operands) {
  const double scale = operands.raw_input<StepState>(TargetLoss::state)->loss_scale;
  const auto outputs = operands.input(TargetLoss::outputs);
  const auto targets = operands.input(TargetLoss::targets);
  const auto losses = operands.output(TargetLoss::losses);
  const auto doutputs = operands.output(TargetLoss::doutputs);
  const std::size_t size = outputs.size() / losses.size();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto term = LossTerm<double>::of(Binary, outputs[i], targets[i]);
    losses[i / size] += term.loss / static_cast<double>(size);
    doutputs[i] = term.slope * scale / static_cast<double>(outputs.size());
  }
}

}  // namespace

const OpDef cross_entropy_op{"cross_entropy", cross_entropy};
const OpDef bce_op{"bce", target_loss<true>};
const OpDef mse_op{"mse", target_loss<false>};

}  // namespace convolt
