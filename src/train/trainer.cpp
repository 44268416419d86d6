#include <utility>

#include "convolt/training.hpp"
#include "core/fail.hpp"
#include "data/training_reader.hpp"
#include "objective/task.hpp"
#include "session/network_state.hpp"
#include "session/weights/snapshot.hpp"
#include "train/agreement.hpp"
#include "train/divergence.hpp"
#include "train/epoch_plan.hpp"
#include "train/pace.hpp"
#include "train/replica.hpp"
#include "train/run/checkpoint_pace.hpp"
#include "train/run/run_folder.hpp"
#include "train/run/run_report.hpp"
#include "train/run/run_summary.hpp"
#include "train/scorer.hpp"
#include "train/training_data.hpp"
#include "train/training_steps.hpp"

namespace convolt {
namespace {

double mean(const LossTotal& total) {
  return total.examples > 0 ? total.sum / static_cast<double>(total.examples) : NAN;
}

void check_options(const TrainingOptions& options, const Dataset& data) {
  const auto expect = [](bool holds, const char* message) {
    if (!holds) throw Error(ErrorCode::invalid_argument, message);
  };
  expect(options.max_steps.value_or(0) >= 0,
         "training can't stop after a negative number of steps");
  expect(options.patience >= 0, "the patience can't be negative");
  expect(options.checkpoint_seconds >= 0, "the time between checkpoints can't be negative");
  expect(!options.resume || !options.folder.empty() || options.ranks.rank() > 0,
         "resuming needs a run folder");
  expect(options.patience == 0 || data.validation.size() + data.test.size() > 0,
         "early stopping needs a validation or a test split");
}

class Trainer {
 public:
  /// `folder` may be null. Compiles all that the run needs, so that nothing fails an hour in.
  Trainer(Network& network, const Dataset& data, const TrainingOptions& options, RunFolder* folder,
          const std::optional<History>& resumed)
      : network_(network),
        data_(data),
        options_(options),
        ranks_(options.ranks),
        recipe_(network.model().recipe()),
        folder_(folder),
        plan_(Internals::state(network).module(), recipe_, rows_per_epoch(data.train)),
        total_steps_(recipe_.epochs * plan_.steps()),
        last_step_(std::min(total_steps_, options.max_steps.value_or(total_steps_))),
        step_(network.status().steps),
        history_(resumed.value_or(History(task_of(network.model()).metric_names()))),
        is_saved_(resumed.has_value()),
        watch_(network) {
    if (!resumed && step_ >= total_steps_) {
      fail(ErrorCode::invalid_argument,
           "the network has taken all {} steps of its recipe; load its weights into a new one to "
           "train on",
           total_steps_);
    }
    if (options.patience > 0) history_.patience = options.patience;
    if (is_done() && history_.test) return;
    network.plan_training(recipe_.epochs, plan_.steps());
    if (ranks_.size() > 1) replica_ = std::make_unique<Replica>(network, ranks_);
    steps_ =
        std::make_unique<TrainingSteps>(network, data.train, plan_.batch_sizes(), replica_.get());
    validation_ = std::make_unique<Scorer>(network, data.validation, 0, true);
    test_ = std::make_unique<Scorer>(network, data.test, 0, true);
  }

  TrainingResult run() {
    earlier_seconds_ = history_.seconds;
    clock_ = since_saving_ = {};
    try {
      initialize_from_sample(network_, data_.train);
      while (!is_done() && !is_interrupted()) run_epoch();
      if (!is_interrupted() && !history_.test) score_test();
      if (!is_saved_) save();
      if (folder_ != nullptr) folder_->finish_saving();
      if (ending() != Ending::interrupted) {
        watch_.check_ending(ending(), history_, last_loss(), data_);
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::diverged) record_divergence();
      throw;
    }
    check_same_weights(ranks_, network_);  // So none leaves before the run is saved, either.
    return result();
  }

 private:
  bool has_validation() const { return data_.validation.size() > 0; }
  double seconds() const { return earlier_seconds_ + clock_.seconds(); }
  bool is_at_epoch_end() const {
    return history_.open_epoch > 0 && step_ == history_.open_epoch * plan_.steps();
  }

  bool is_out_of_patience() const {
    const EpochResult* best = history_.best();
    if (history_.patience == 0 || best == nullptr || history_.open_epoch > 0) return false;
    const EpochResult& last = history_.epochs.back();
    return last.held_out.examples > 0 && last.epoch - best->epoch >= history_.patience;
  }

  bool is_done() const {
    return (step_ >= last_step_ && !is_at_epoch_end()) || is_out_of_patience();
  }

  bool is_interrupted() {
    interrupted_ =
        interrupted_ || on_any_rank(ranks_, options_.should_stop && options_.should_stop());
    return interrupted_;
  }

  /// Or as much of it as is left, or wanted.
  void run_epoch() {
    if (history_.open_epoch == 0) {
      history_.open_epoch = static_cast<int>(step_ / plan_.steps() + 1);
      history_.opened_at = seconds();
      reset_loss_total(network_);
    }
    epoch_loss_ = loss_total(network_);
    const std::int64_t epoch = history_.open_epoch - 1;
    const std::int64_t end = std::min((epoch + 1) * plan_.steps(), last_step_);
    if (step_ < end)
      steps_->begin_epoch(epoch, plan_.order(epoch), plan_.first_example(step_ % plan_.steps()));
    while (step_ < end) {
      run_burst();
      if (is_interrupted()) return;
      if (step_ < end && is_time_to_save()) save();
    }
    if (is_at_epoch_end()) finish_epoch();
  }

  void run_burst() {
    const Stopwatch burst;
    const std::int64_t place = step_ % plan_.steps();
    const std::int64_t steps = std::min(
        {as_on_first_rank(ranks_, pace_.burst()), plan_.steps_like(place), last_step_ - step_});
    history_.test.reset();
    is_saved_ = false;
    const LossTotal before = epoch_loss_;
    const Work take = [&] {
      steps_->take(plan_.batch_at(place), steps);
      epoch_loss_ = loss_total(network_);
    };
    saving_on_bad_files([&] { replica_ ? replica_->channel().watch(take) : take(); });
    step_ += steps;
    pace_.record(steps, plan_.batch_at(place), burst.seconds());
    const LossTotal added{epoch_loss_.sum - before.sum, epoch_loss_.examples - before.examples};
    if (std::isnan(history_.first_loss)) history_.first_loss = mean(added);
    watch_.check_steps(added);
    if (options_.on_progress) options_.on_progress(progress());
  }

  TrainingProgress progress() const {
    return {.epoch = history_.open_epoch,
            .step = step_,
            .last_step = last_step_,
            .loss = mean(epoch_loss_),
            .examples_per_second = pace_.examples_per_second(),
            .seconds_left = clock_.seconds() / pace_.steps() * (last_step_ - step_)};
  }

  void finish_epoch() {
    const int epoch = history_.open_epoch;
    const bool scored = epoch == recipe_.epochs ||
                        (recipe_.evaluate_every > 0 && epoch % recipe_.evaluate_every == 0);
    const Evaluation held_out =
        scored ? score(has_validation() ? *validation_ : *test_) : no_score();
    watch_.check_score(held_out);
    const EpochResult result{epoch, network_.status(), mean(epoch_loss_), held_out,
                             seconds() - history_.opened_at};
    // An epoch whose weights aren't finite must not become the best, so they are checked first.
    std::optional<TensorArchive> snapshot;
    if ((scored && is_worth_saving(result)) || is_time_to_save()) {
      snapshot = checked(take_snapshot(network_));
    } else if (folder_ != nullptr && history_.is_beaten_by(held_out)) {
      unsaved_best_ = checked(take_snapshot_of_weights(network_));
    }
    if (scored && !has_validation()) history_.test = held_out;
    history_.add(result);
    history_.loss = history_.loss + epoch_loss_;
    history_.open_epoch = 0;
    is_saved_ = false;
    if (snapshot) save(std::move(*snapshot));
    if (scored) check_same_weights(ranks_, network_);
    if (options_.on_epoch) options_.on_epoch(history_.epochs.back());
  }

  /// Ranks may have tuned their way to other roundings, and must not stop early at different times.
  Evaluation score(Scorer& scorer) {
    Evaluation own;
    saving_on_bad_files([&] { read_together(ranks_, [&] { own = scorer.score(); }); });
    return score_of_first_rank(ranks_, own, history_.metric_names);
  }

  void score_test() {
    history_.test = score(*test_);
    watch_.check_score(*history_.test);
    is_saved_ = false;
  }

  bool is_time_to_save() const {
    return folder_ != nullptr && options_.checkpoint_seconds > 0 &&
           since_saving_.seconds() >= options_.checkpoint_seconds && watch_.has_finite_loss();
  }

  bool is_worth_saving(const EpochResult& next) const {
    return folder_ != nullptr &&
           saved_.is_due(history_.epochs.size() + 1, next.seconds, since_saving_.seconds());
  }

  TensorArchive checked(TensorArchive snapshot) const {
    watch_.check_weights(snapshot);
    return snapshot;
  }

  /// Without a folder, this still checks the weights.
  void save() { save(checked(take_snapshot(network_))); }

  void save(TensorArchive snapshot) {
    history_.seconds = seconds();
    saved_ = {.epochs = history_.epochs.size()};
    for (const auto& [name, tensor] : snapshot.tensors) saved_.bytes += tensor.bytes();
    if (folder_ != nullptr) {
      folder_->save(std::move(snapshot), history_, step_, std::exchange(unsaved_best_, {}));
    }
    is_saved_ = true;
    since_saving_ = {};
  }

  /// A streamed file that can't be read shouldn't cost the steps before it.
  void saving_on_bad_files(const Work& work) try { work(); } catch (const Error& error) {
    if (!is_reading_error(error)) throw;
    step_ = network_.status().steps;
    const bool saves = folder_ != nullptr && step_ > 0;
    if (saves) {
      folder_->expect_mended_files();
      save();
      folder_->finish_saving();
    }
    wait_for_ranks();
    if (!saves) throw;
    fail(error.code(),
         "{}. The run is saved after step {}; put a good image under that name, and resume it",
         error.what(), step_);
  }

  void record_divergence() {
    history_.seconds = seconds();
    if (folder_ != nullptr) {
      TrainingResult last = result();
      last.ending = Ending::diverged;
      folder_->save_scores(history_, unsaved_best_);
      folder_->write([&](const std::filesystem::path& folder) {
        std::error_code ignored;
        std::filesystem::remove(folder / run_file::report, ignored);
        write_result(folder, last, network_.device());
      });
    }
    wait_for_ranks();
  }

  /// A launcher ends all ranks when one fails, so none may leave before rank 0 has written.
  void wait_for_ranks() const { on_any_rank(ranks_, false); }

  /// The mean training loss of the last epoch, finished or not.
  double last_loss() const {
    if (history_.open_epoch > 0) return mean(loss_total(network_));
    return history_.epochs.empty() ? NAN : history_.epochs.back().train_loss;
  }

  Ending ending() const {
    if (!is_done() || !history_.test) return Ending::interrupted;
    if (step_ == total_steps_) return Ending::finished;
    return is_out_of_patience() ? Ending::early_stopping : Ending::max_steps;
  }

  TrainingResult result() const {
    TrainingResult result;
    result.status = network_.status();
    result.train_loss =
        mean(history_.open_epoch > 0 ? history_.loss + loss_total(network_) : history_.loss);
    result.test = history_.test.value_or(no_score());
    result.seconds = history_.seconds;
    result.epochs = history_.epochs;
    if (const EpochResult* best = history_.best()) result.best = *best;
    result.ending = ending();
    if (pace_.steps() > 0) result.loading_share = steps_->waiting_seconds() / pace_.seconds();
    result.test_overlap = count_overlap(network_.model(), data_.test);
    return result;
  }

  Network& network_;
  const Dataset& data_;
  const TrainingOptions& options_;
  const Communicator& ranks_;
  const Recipe& recipe_;
  RunFolder* const folder_;
  const EpochPlan plan_;
  const std::int64_t total_steps_;
  const std::int64_t last_step_;

  std::int64_t step_;
  History history_;
  LossTotal epoch_loss_;
  bool is_saved_;
  CheckpointPace saved_;
  std::optional<TensorArchive> unsaved_best_;
  bool interrupted_ = false;
  DivergenceWatch watch_;

  // Null if a resumed run has nothing left to do.
  std::unique_ptr<Replica> replica_;
  std::unique_ptr<TrainingSteps> steps_;
  std::unique_ptr<Scorer> validation_;
  std::unique_ptr<Scorer> test_;

  Pace pace_;
  Stopwatch clock_;
  Stopwatch since_saving_;
  double earlier_seconds_ = 0;
};

}  // namespace

TrainingResult train(Network& network, const Dataset& data, const TrainingOptions& options) {
  check_options(options, data);
  Internals::state(network).objective();  // Before a folder is made for a model without one.
  task_of(network.model()).check(data);
  describe_by_data(network, data);
  const Model& model = network.model();
  std::optional<RunFolder> folder;
  std::optional<History> resumed;
  if (!options.folder.empty() && options.ranks.rank() == 0) {
    folder.emplace(options.folder, model, data, options.resume);
    resumed = folder->resume(network);
  }
  TrainingRecord earlier =
      folder && resumed ? folder->record() : training_record(provenance_of(model));
  remember_training(network, data,
                    with_run(std::move(earlier), data, model.recipe().seed, resumed.has_value()));
  if (folder) folder->begin(network, data, resumed);

  resumed = start_together(options.ranks, network, data, std::move(resumed));
  if (resumed && options.on_resume) options.on_resume(network.status().steps);
  TrainingResult result =
      Trainer(network, data, options, folder ? &*folder : nullptr, resumed).run();
  if (folder) {
    folder->write(
        [&](const std::filesystem::path& path) { write_report(path, network, data, result); });
    result.folder = folder->name();
  }
  return result;
}

}  // namespace convolt
