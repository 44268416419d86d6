#pragma once

#include "ops/optim/optimizer.hpp"

// Muon (Keller Jordan, 2024) moves a matrix of weights along its momentum with all singular values
// brought near 1. That takes a few Newton-Schulz rounds, X <- (a + b A + c A²) X with A = X X',
// whose products are ordinary `linear` nodes. The operators here stand before, between and after
// them. All tensors are matrices, and X has the gradient's type. See also optimizer.hpp.

namespace convolt {

struct MuonDirection {
  enum Input { weights, velocity, gradient, state };
  enum Output {
    direction,  ///< Divided by its norm. Zeros in a step that doesn't update.
    new_velocity,
    weight_norm,  ///< One float32; likewise.
  };

  static constexpr double eps = 1e-7;  ///< Is added to the direction's norm.

  /// `speed` has taken in `slope` already.
  template <class T>
  CONVOLT_HOST_DEVICE static T of(const UpdateRule& rule, T slope, T speed) {
    return rule.nesterov ? slope + static_cast<T>(rule.momentum) * speed : speed;
  }
};

/// Updates the velocity, and gives the first X.
extern const OpDef muon_direction_op;

struct MuonPolynomial {
  static constexpr int rounds = 3;

  template <class T>
  CONVOLT_HOST_DEVICE static T at(bool diagonal, T first_power, T second_power) {
    return (diagonal ? T(3.4445) : T(0)) + T(-4.7750) * first_power + T(2.0315) * second_power;
  }
};

/// (A, A²) -> a + b A + c A²
extern const OpDef muon_polynomial_op;

struct MuonApply {
  enum Input { weights, direction, weight_norm, state };
  enum Output { new_weights, working_copy };

  /// A weight becomes `kept` × itself - `rate` × its direction.
  double kept;
  double rate;

  CONVOLT_HOST_DEVICE static MuonApply of(const UpdateRule& rule, const StepState& step,
                                          int64_t rows, double norm) {
    const double scheduled = rule.schedule.rate(step);
    const double rescale = norm == 0 ? 1 : std::sqrt(static_cast<double>(rows)) / norm;
    return {rescale * (1 - scheduled * rule.weight_decay), scheduled};
  }
};

/// Rescales the weights to a norm of sqrt(rows), decays them, and subtracts the last X.
extern const OpDef muon_apply_op;

}  // namespace convolt
