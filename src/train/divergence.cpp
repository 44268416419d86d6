#include "train/divergence.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace convolt {
namespace {

/// Under loss scaling, a step whose loss isn't finite is skipped and leaves no trace in the total.
/// One odd batch can do that; this many in a row mean that the weights are to blame.
constexpr std::int64_t most_steps_without_loss = 20;

bool is_finite(const Tensor& tensor) {
  const std::span<const float> values = tensor.values();
  return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

}  // namespace

void DivergenceWatch::check_steps(const LossTotal& added, std::int64_t steps) {
  steps_without_loss_ = added.examples == 0 ? steps_without_loss_ + steps : 0;
  if (!std::isfinite(added.sum) || steps_without_loss_ >= most_steps_without_loss) {
    fail_because("the loss isn't finite");
  }
}

void DivergenceWatch::check_weights(const Evaluation& held_out) const {
  if (held_out.examples > 0 && !std::isfinite(held_out.loss)) {
    fail_because("the loss on the held-out examples isn't finite");
  }
  for (const ParameterInfo& parameter : network_.parameters()) {
    if (!is_finite(network_.parameter(parameter.name))) {
      fail_because(parameter.name + " isn't finite");
    }
  }
}

void DivergenceWatch::fail_because(const std::string& symptom) const {
  fail(ErrorCode::diverged,
       "training diverged by step {}: {}. The likely cause is a learning rate that is too high "
       "(it is {}), or inputs that aren't normalised",
       network_.status().steps, symptom, network_.model().recipe().lr);
}

}  // namespace convolt
