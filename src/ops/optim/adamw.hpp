#pragma once

#include "ops/optim/optimizer.hpp"

namespace convolt {

struct AdamW {
  enum Input { weights, mean, mean_square, gradient, state };
  enum Output { new_weights, new_mean, new_mean_square, working_copy };
};

/// PyTorch's AdamW on a flat run of weights, whose size is a multiple of 8; see optimizer.hpp.
extern const OpDef adamw_op;

/// One update's constants. They are derived in double precision, since 1 - beta cancels.
template <class T>
struct AdamWStep {
  T unscale;
  T kept;          ///< The share of a weight that the decay leaves.
  T mean_share;    ///< The new gradient's, in the mean.
  T square_share;  ///< Its square's, in the mean square.
  T rate;          ///< This and the next make up for means that started at 0.
  T root_factor;
  T eps;

  CONVOLT_HOST_DEVICE static AdamWStep of(const UpdateRule& rule, const StepState& state) {
    const double scheduled = rule.schedule.rate(state);
    const auto count = static_cast<double>(state.updates + 1);
    return {static_cast<T>(state.gradient_factor()),
            static_cast<T>(1 - scheduled * rule.weight_decay),
            static_cast<T>(1 - rule.beta1),
            static_cast<T>(1 - rule.beta2),
            static_cast<T>(scheduled / (1 - std::pow(rule.beta1, count))),
            static_cast<T>(1 / std::sqrt(1 - std::pow(rule.beta2, count))),
            static_cast<T>(rule.eps)};
  }

  CONVOLT_HOST_DEVICE void apply(T gradient, T& weight, T& mean, T& mean_square) const {
    const T slope = gradient * unscale;
    mean += mean_share * (slope - mean);
    mean_square += square_share * (slope * slope - mean_square);
    weight = kept * weight - rate * mean / (std::sqrt(mean_square) * root_factor + eps);
  }
};

}  // namespace convolt
