#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "convolt/training.hpp"
#include "core/fail.hpp"
#include "network/resident_training.hpp"
#include "train/divergence.hpp"
#include "train/epoch_plan.hpp"
#include "train/evaluation.hpp"
#include "train/run_folder.hpp"

namespace convolt {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double mean(const LossTotal& total) {
  return total.examples > 0 ? total.sum / static_cast<double>(total.examples) : NAN;
}

/// A look at the loss waits for the device and leaves it idle, so steps go in bursts.
class Bursts {
 public:
  std::int64_t size() const { return size_; }

  void record(std::int64_t steps, double seconds) {
    constexpr double wanted_seconds = 0.1;
    constexpr double most_growth = 8;
    if (steps < size_) return;
    const double growth = std::min(wanted_seconds / seconds, most_growth);
    size_ = std::max<std::int64_t>(1, std::llround(static_cast<double>(steps) * growth));
  }

 private:
  std::int64_t size_ = 1;
};

class Trainer {
 public:
  /// Compiles all that the run needs, so that nothing fails an hour in.
  Trainer(Network& network, const Dataset& data, const TrainingOptions& options)
      : network_(network),
        data_(data),
        options_(options),
        plan_(network.model(), data.train.size()),
        first_step_(network.status().steps),
        step_(first_step_),
        last_step_(plan_run()),
        resident_(network, data.train, plan_.batch_sizes()),
        watch_(network) {
    prepare_to_score(network, data.validation);
    prepare_to_score(network, data.test);
    if (!options.folder.empty()) {
      folder_.emplace(options.folder, network.model(), has_validation() ? "validation" : "test");
    }
  }

  TrainingResult run() {
    start_ = Clock::now();
    while (step_ < last_step_) run_epoch();

    const bool just_saved = !epochs_.empty() && epochs_.back().status.steps == step_;
    const Evaluation test =
        just_saved && !has_validation() ? epochs_.back().held_out : evaluate(network_, data_.test);
    if (!just_saved) save_weights(test);
    return {network_.status(), mean(run_loss_), test, seconds_since(start_), std::move(epochs_)};
  }

 private:
  bool has_validation() const { return data_.validation.size() > 0; }

  /// Sets the schedule's length, and returns the step after which to stop.
  std::int64_t plan_run() {
    const int epochs = network_.model().recipe().epochs;
    const std::int64_t total = epochs * plan_.steps();
    if (first_step_ >= total) {
      fail(ErrorCode::invalid_argument,
           "the network has taken all {} steps of its recipe; load its weights into a new one to "
           "train on",
           total);
    }
    network_.plan_training(epochs, plan_.steps());
    return std::min(total, options_.max_steps.value_or(total));
  }

  void run_epoch() {
    const Clock::time_point start = Clock::now();
    const std::int64_t epoch = step_ / plan_.steps();
    const std::int64_t end = (epoch + 1) * plan_.steps();
    resident_.set_order(plan_.order(epoch), plan_.first_example(step_ % plan_.steps()));
    resident_.reset_loss();
    epoch_ = static_cast<int>(epoch + 1);
    epoch_loss_ = {};
    while (step_ < std::min(end, last_step_)) run_burst();
    run_loss_ = {run_loss_.sum + epoch_loss_.sum, run_loss_.examples + epoch_loss_.examples};
    if (step_ == end) finish_epoch(start);
  }

  void run_burst() {
    const Clock::time_point start = Clock::now();
    const std::int64_t place = step_ % plan_.steps();
    const std::int64_t steps =
        std::min({bursts_.size(), plan_.steps_like(place), last_step_ - step_});
    resident_.take_steps(plan_.batch_at(place), steps);
    const LossTotal before = std::exchange(epoch_loss_, resident_.loss());
    const double seconds = seconds_since(start);

    step_ += steps;
    examples_ += steps * plan_.batch_at(place);
    step_seconds_ += seconds;
    bursts_.record(steps, seconds);
    watch_.check_steps({epoch_loss_.sum - before.sum, epoch_loss_.examples - before.examples},
                       steps);
    if (options_.on_progress) options_.on_progress(progress());
  }

  TrainingProgress progress() const {
    const double seconds_per_step = seconds_since(start_) / (step_ - first_step_);
    return {.epoch = epoch_,
            .step = step_,
            .last_step = last_step_,
            .loss = mean(epoch_loss_),
            .examples_per_second = examples_ / step_seconds_,
            .seconds_left = seconds_per_step * (last_step_ - step_)};
  }

  void finish_epoch(Clock::time_point start) {
    const Evaluation held_out =
        evaluate(network_, has_validation() ? data_.validation : data_.test);
    save_weights(held_out);
    epochs_.push_back(
        {epoch_, network_.status(), mean(epoch_loss_), held_out, seconds_since(start)});
    if (folder_) folder_->record(epochs_.back());
    if (options_.on_epoch) options_.on_epoch(epochs_.back());
  }

  void save_weights(const Evaluation& held_out) {
    watch_.check_weights(held_out);
    if (folder_) folder_->save_weights(network_);
  }

  Network& network_;
  const Dataset& data_;
  const TrainingOptions& options_;
  const EpochPlan plan_;
  const std::int64_t first_step_;
  std::int64_t step_;
  const std::int64_t last_step_;
  ResidentTraining resident_;
  DivergenceWatch watch_;
  std::optional<RunFolder> folder_;

  int epoch_ = 0;
  LossTotal epoch_loss_;
  LossTotal run_loss_;
  std::vector<EpochResult> epochs_;

  Bursts bursts_;
  Clock::time_point start_;
  std::int64_t examples_ = 0;
  double step_seconds_ = 0;
};

}  // namespace

TrainingResult train(Network& network, const Dataset& data, const TrainingOptions& options) {
  if (options.max_steps.value_or(0) < 0) {
    fail(ErrorCode::invalid_argument, "training can't stop after a negative number of steps");
  }
  if (!options.folder.empty()) check_run_folder(options.folder);
  return Trainer(network, data, options).run();
}

}  // namespace convolt
