#pragma once

#include "ops/optim/optimizer.hpp"

namespace convolt {

/// PyTorch's SGD.
struct Sgd {
  enum Input { weights, velocity, gradient, state };
  enum Output { new_weights, new_velocity, working_copy };

  /// `slope` is free of the loss scale. Without momentum, `speed` may be any finite value.
  template <class T>
  CONVOLT_HOST_DEVICE static void apply(const UpdateRule& rule, T rate, T slope, T& weight,
                                        T& speed) {
    slope += static_cast<T>(rule.weight_decay) * weight;
    speed = static_cast<T>(rule.momentum) * speed + slope;
    weight -= rate * (rule.nesterov ? slope + static_cast<T>(rule.momentum) * speed : speed);
  }
};

/// Updates a flat run of weights, whose size is a multiple of 8; see optimizer.hpp. The velocity
/// is left out without momentum.
extern const OpDef sgd_op;

}  // namespace convolt
