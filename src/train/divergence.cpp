#include "train/divergence.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/convert.hpp"
#include "core/fail.hpp"
#include "session/network_state.hpp"
#include "session/weights/snapshot.hpp"

namespace convolt {
namespace {

/// Under loss scaling, a step whose loss isn't finite is skipped and leaves no trace in the total.
/// One odd batch can do that; this many in a row mean that the weights are to blame.
constexpr std::int64_t most_steps_without_loss = 20;

/// A run whose steps are all skipped would go on for ever with a finite loss, and learn nothing.
constexpr std::int64_t most_steps_stuck = 100;

/// How many times its first loss a run may end with. A model that has only learnt its training set
/// by heart is sure of its mistakes, so the held-out loss gets more room.
constexpr double most_training_growth = 100;
constexpr double most_held_out_growth = 1000;

/// Whether the scale is on its way down from the usual start, which costs any run a few steps.
bool is_settling(double scale, const LossScaling& scaling) {
  return scaling.backoff < 1 && scale > scaling.min && scale <= LossScaling{}.initial;
}

}  // namespace

DivergenceWatch::DivergenceWatch(Network& network)
    : network_(network),
      scaling_(network.model().recipe().loss_scale.value_or(LossScaling{})),
      last_(network.status()) {}

void DivergenceWatch::check_steps(const LossTotal& added) {
  const TrainingStatus now = network_.status();
  const TrainingStatus before = std::exchange(last_, now);
  const std::int64_t steps = now.steps - before.steps;
  steps_without_loss_ = added.examples == 0 ? steps_without_loss_ + steps : 0;
  if (!std::isfinite(added.sum) || steps_without_loss_ >= most_steps_without_loss) {
    fail_because("the loss isn't finite");
  }

  const bool stuck =
      now.skipped_steps - before.skipped_steps == steps && now.loss_scale >= before.loss_scale;
  steps_stuck_ = stuck ? steps_stuck_ + steps : 0;
  if (steps_stuck_ >= most_steps_stuck + scaling_.shrink_after) {
    fail(
        ErrorCode::diverged,
        "training diverged by step {}: the gradients of the last {} steps overflowed at a loss "
        "scale of {}, which falls no further. The likely cause is a fixed scale or a learning rate "
        "that is too high; 'precision: bf16' needs no scale",
        now.steps, steps_stuck_, now.loss_scale);
  }
}

void DivergenceWatch::check_score(const Evaluation& held_out) const {
  if (held_out.examples > 0 && !std::isfinite(held_out.loss)) {
    fail_because("the loss on the held-out examples isn't finite");
  }
}

void DivergenceWatch::check_weights(const TensorArchive& snapshot) const {
  const TensorArchive weights = weights_in(snapshot);
  for (const ParameterInfo& info : network_.parameters()) {
    if (find_not_finite(weights.tensors.at(info.name))) fail_because(info.name + " isn't finite");
  }
}

void DivergenceWatch::check_ending(Ending ending, const History& history, double last_loss,
                                   const Dataset& data) const {
  const TrainingStatus status = network_.status();
  const bool may_go_on = ending == Ending::max_steps && std::isfinite(last_loss) &&
                         is_settling(status.loss_scale, scaling_);
  if (status.steps > 0 && status.skipped_steps == status.steps && !may_go_on) {
    fail(ErrorCode::diverged,
         "training diverged by step {}: every step overflowed, so the weights never changed. The "
         "likely cause is a loss scale that is too high for so few steps (it is {} now), or inputs "
         "that aren't normalised; 'precision: bf16' needs no scale",
         status.steps, status.loss_scale);
  }
  if (status.steps == 0) return;
  const Objective& objective = Internals::state(network_).objective();
  const double first = history.first_loss;
  const double guessing = objective.loss_of_guessing(data.train);
  const double test = history.test && history.test->examples > 0 ? history.test->loss : NAN;
  // An epoch's mean may be spoilt by a spike that the run has recovered from.
  const bool has_recovered = test < std::max(guessing, first);
  if (last_loss > most_training_growth * first && last_loss > guessing && !has_recovered) {
    fail_because(fmt::format("the loss has grown from {:.3g} to {:.3g}", first, last_loss));
  }
  if (test > most_held_out_growth * std::max(first, guessing) &&
      test > most_held_out_growth * objective.loss_of_guessing(data.test)) {
    fail_because(
        fmt::format("the test loss is {:.3g}, where training began at {:.3g}", test, first));
  }
}

void DivergenceWatch::fail_because(const std::string& symptom) const {
  fail(ErrorCode::diverged,
       "training diverged by step {}: {}. The likely cause is a learning rate that is too high "
       "(it is {}), or inputs that aren't normalised",
       network_.status().steps, symptom, network_.model().recipe().lr);
}

}  // namespace convolt
