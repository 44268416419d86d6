#pragma once

#include <cmath>

#include "convolt/recipe.hpp"
#include "ops/step_state.hpp"

namespace convolt {

/// The learning rate as a function of the step.
struct RateSchedule {
  Schedule shape = Schedule::constant;
  double warmup = 0;
  double gamma = 1;
  int milestone_count = 0;
  int milestones[Recipe::max_milestones] = {};

  CONVOLT_HOST_DEVICE double rate(const StepState& state) const {
    if (state.total_steps == 0) return state.learning_rate;
    const auto step = static_cast<double>(state.step);
    const auto total = static_cast<double>(state.total_steps);
    const double rising = std::round(warmup * total);
    if (step < rising) return state.learning_rate * step / rising;
    const double done = step < total ? (step - rising) / (total - rising) : 1;
    double factor = 1;
    if (shape == Schedule::linear) factor = 1 - done;
    if (shape == Schedule::cosine) factor = (1 + std::cos(3.141592653589793 * done)) / 2;
    for (int i = 0; shape == Schedule::step && i < milestone_count; ++i) {
      if (state.step >= milestones[i] * state.steps_per_epoch) factor *= gamma;
    }
    return state.learning_rate * factor;
  }
};

/// PyTorch's SGD.
struct Sgd {
  enum Input { weights, velocity, gradient, state };
  enum Output { new_weights, new_velocity, working_copy };

  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  RateSchedule schedule;

  static Attrs attrs_of(const Recipe& recipe);
  static Sgd of(const Attrs& attrs);

  /// `slope` is free of the loss scale. Without momentum, `speed` may be any finite value.
  template <class T>
  CONVOLT_HOST_DEVICE void apply(T rate, T slope, T& weight, T& speed) const {
    slope += static_cast<T>(weight_decay) * weight;
    speed = static_cast<T>(momentum) * speed + slope;
    weight -= rate * (nesterov ? slope + static_cast<T>(momentum) * speed : speed);
  }
};

/// Updates a flat run of float32 weights and their velocity in place, unless the step overflowed.
/// The velocity is left out without momentum. The gradient carries the loss scale, and has the
/// type of the working copy if there is one. The size is a multiple of 8.
extern const OpDef sgd_op;

}  // namespace convolt
