#include "ops/loss.hpp"

#include <cmath>

#include "ops/definition.hpp"
#include "ops/softmax.hpp"
#include "ops/step_state.hpp"

namespace convolt {
namespace {

void cross_entropy(Operands& operands) {
  const Lines rows = Lines::of(operands.problem().input(), 1);
  const double smoothing = operands.attrs().number("label_smoothing");
  const double scale = operands.raw_input<StepState>(CrossEntropy::state)->loss_scale;
  const auto* labels = operands.raw_input<int32_t>(CrossEntropy::labels);
  const auto logits = operands.input(CrossEntropy::logits);
  const auto losses = operands.output(CrossEntropy::losses);
  const auto dlogits = operands.output(CrossEntropy::dlogits);
  for (int64_t n = 0; n < rows.count; ++n) {
    const double total = log_sum_exp(logits, rows, n);
    for (int64_t c = 0; c < rows.length; ++c) {
      const double log_p = logits[rows.offset(n, c)] - total;
      const double target =
          (c == labels[n] ? 1 - smoothing : 0) + smoothing / static_cast<double>(rows.length);
      if (target > 0) losses[n] -= target * log_p;
      dlogits[rows.offset(n, c)] =
          (std::exp(log_p) - target) * scale / static_cast<double>(rows.count);
    }
  }
}

}  // namespace

const OpDef cross_entropy_op{"cross_entropy", cross_entropy};

}  // namespace convolt
