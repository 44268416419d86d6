#pragma once

#include <cmath>
#include <span>

#include "convolt/recipe.hpp"
#include "ops/optim/step_state.hpp"

// What all optimizers share. Each updates float32 weights and its own float32 buffers in place, and
// leaves them alone unless `StepState::updates_weights`. The gradient carries the loss scale, and
// has the type of the working copy, which is left out if that is float32.

namespace convolt {

/// The learning rate as a function of the step.
struct RateSchedule {
  double peak = 1;  ///< As a multiple of the state's `learning_rate`.
  Schedule shape = Schedule::constant;
  int epochs = 0;  ///< Its length; 0 for that of the run.
  double warmup = 0;
  double gamma = 1;
  int milestone_count = 0;
  int milestones[Recipe::max_milestones] = {};

  CONVOLT_HOST_DEVICE double rate(const StepState& state) const {
    const double most = state.learning_rate * peak;
    if (state.total_steps == 0) return most;
    const auto step = static_cast<double>(state.step);
    const auto total =
        static_cast<double>(epochs > 0 ? epochs * state.steps_per_epoch : state.total_steps);
    const double rising = std::round(warmup * total);
    if (step < rising) return most * step / rising;
    const double done = step < total ? (step - rising) / (total - rising) : 1;
    double factor = 1;
    if (shape == Schedule::linear) factor = 1 - done;
    if (shape == Schedule::cosine) factor = (1 + std::cos(3.141592653589793 * done)) / 2;
    for (int i = 0; shape == Schedule::step && i < milestone_count; ++i) {
      if (state.step >= milestones[i] * state.steps_per_epoch) factor *= gamma;
    }
    return most * factor;
  }

  bool operator==(const RateSchedule&) const = default;
};
CONVOLT_ATTRIBUTE(RateSchedule, peak, shape, epochs, warmup, gamma, milestone_count, milestones)

/// How one parameter is updated. These are the settings of every optimizer's operators.
struct UpdateRule {
  Optimizer optimizer = Optimizer::sgd;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  RateSchedule schedule;

  static UpdateRule of(const Recipe& recipe);

  /// The names of what the optimizer keeps for each weight.
  std::vector<std::string> buffers() const;

  bool operator==(const UpdateRule&) const = default;
};
CONVOLT_ATTRIBUTE(UpdateRule, optimizer, momentum, nesterov, weight_decay, beta1, beta2, eps,
                  schedule)

namespace buffer {
inline constexpr const char* velocity = "velocity";
inline constexpr const char* mean = "mean";
inline constexpr const char* mean_square = "mean_square";
inline constexpr const char* gathered = "gathered";  ///< Gradients that wait for an update.
}  // namespace buffer

/// For reference loops: fills a working copy, unless it is left out.
void write_working_copy(std::span<const double> weights, std::span<double> working_copy);

}  // namespace convolt
