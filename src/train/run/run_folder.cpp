#include "train/run/run_folder.hpp"

#include "core/internals.hpp"
#include "formats/checkpoint_file.hpp"
#include "formats/file.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/model_file.hpp"
#include "objective/task.hpp"
#include "session/weights/snapshot.hpp"
#include "train/run/run_summary.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool holds(const fs::path& folder, const char* name) {
  std::error_code ignored;
  return fs::exists(folder / name, ignored);
}

/// False if the folder was there already.
bool make_folders(const fs::path& folder) {
  std::error_code error;
  const bool made = !folder.empty() && fs::create_directories(folder, error);
  if (error) fail_to_write_run(folder, error);
  return made;
}

/// Whether a run was killed here before its first checkpoint. Its first file is a bare heading.
bool holds_false_start(const fs::path& folder) {
  if (!holds(folder, run_file::metrics) || holds(folder, run_file::weights) ||
      holds(folder, run_file::best))
    return false;
  const std::string metrics = read_file(folder / run_file::metrics, 1024);
  return metrics.starts_with("epoch,steps,train_loss,") && metrics.find('\n') == metrics.size() - 1;
}

/// Whether a run diverged here before it had saved anything.
bool holds_only_a_divergence(const fs::path& folder) {
  return !holds(folder, run_file::checkpoint) && !holds(folder, run_file::weights) &&
         !holds(folder, run_file::best) && read_ending(folder) == Ending::diverged;
}

/// Where a run that diverges after a better epoch keeps that of its last checkpoint.
constexpr const char* best_at_checkpoint = "best-at-checkpoint.safetensors";

/// Where the weights of the epoch that ended at `step` wait while best.safetensors holds another
/// epoch's. It counts as a temporary file.
fs::path waiting_best(const fs::path& folder, std::int64_t step) {
  return temporary_file(folder, fmt::format("best-{}", step));
}

void move_if_there(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error && error != std::errc::no_such_file_or_directory)
    fail(ErrorCode::io, "{}: can't be written: {}", printable(to.native()), error.message());
}

/// At which its best epoch ended, or 0.
std::int64_t best_step(const History& history) {
  return history.best() != nullptr ? history.best()->status.steps : 0;
}

TensorArchive read_checkpoint(const fs::path& folder) {
  try {
    return read_checkpoint_file(folder / run_file::checkpoint);
  } catch (const Error& error) {
    if (!holds(folder, run_file::weights)) throw;
    fail(error.code(), "{}. A new run can still start from {}", error.what(),
         (folder / run_file::weights).string());
  }
}

void refuse_changes(const fs::path& folder, const std::vector<std::string>& changes) {
  constexpr std::size_t most_lines = 10;
  if (changes.empty()) return;
  std::string lines;
  for (std::size_t i = 0; i < std::min(changes.size(), most_lines); ++i)
    lines += "\n  " + changes[i];
  if (changes.size() > most_lines)
    lines += fmt::format("\n  and {} more", changes.size() - most_lines);
  fail(ErrorCode::invalid_argument,
       "{} can't be resumed with another model or other data; repeat its command, or start a new "
       "run from its weights:{}",
       folder.string(), lines);
}

}  // namespace

bool has_checkpoint(const fs::path& folder) { return holds(folder, run_file::checkpoint); }

void check_run_folder(const fs::path& folder, bool resume) {
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    fail(ErrorCode::invalid_argument, "{} is a file, but a run needs a folder", folder.string());
  }
  const bool resumable = has_checkpoint(folder) || holds_false_start(folder);
  if ((resume && resumable) || holds_only_a_divergence(folder)) return;
  for (const char* name :
       {run_file::model, run_file::base, run_file::weights, run_file::best, run_file::checkpoint,
        run_file::trained_on, run_file::metrics, run_file::result, run_file::report}) {
    if (!holds(folder, name)) continue;
    fail(ErrorCode::invalid_argument,
         "{} already holds a {}{}, which a new run would overwrite; {}choose another folder",
         folder.string(), name, resume ? " but no checkpoint" : "",
         resumable ? "add --resume, or " : "");
  }
}

fs::path make_run_folder(const fs::path& stem) {
  make_folders(stem.parent_path());
  for (int number = 1;; ++number) {
    fs::path folder = fmt::format("{}-{}", stem.string(), number);
    std::error_code error;
    if (fs::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists) fail_to_write_run(folder, error);
  }
}

RunFolder::RunFolder(const fs::path& path, const Model& model, const Dataset& data, bool resume)
    : model_(model),
      model_text_(ModelFile::stored_text(model)),
      held_out_(data.validation.size() > 0 ? "validation" : "test"),
      identity_(model, data) {
  // Very many class names can pass the limits of a model file, and make the run unreadable.
  ModelFile::parse(model_text_, path / run_file::model, Internals::base(model));

  check_run_folder(path, resume);
  is_new_ = make_folders(path);
  lock_ = std::make_unique<FolderLock>(path);
  check_run_folder(path, resume);  // A whole run may have come and gone in between.
  if (has_checkpoint(path)) return;
  if (resume) remove_temporary_files(path);
  try {
    replace_file(path / run_file::metrics,
                 History(task_of(model).metric_names()).to_csv(held_out_));
    ModelFile::store_base(model, path);
    replace_file(path / run_file::model, model_text_);
    std::error_code ignored;
    fs::remove(path / run_file::result, ignored);
  } catch (...) {
    give_up();
    throw;
  }
}

RunFolder::~RunFolder() {
  if (saving_.valid()) saving_.wait();
  const fs::path folder = lock_->handle();
  if (lock_->is_held() && !has_checkpoint(folder) && !holds(folder, run_file::result)) give_up();
}

std::optional<History> RunFolder::resume(Network& network) {
  const fs::path folder = name();
  if (!has_checkpoint(folder)) return std::nullopt;
  const fs::path file = folder / run_file::checkpoint;
  const TensorArchive checkpoint = read_checkpoint(folder);
  refuse_changes(folder, in_file(file, [&] { return identity_.changes_from(checkpoint); }));
  if (const auto& base = Internals::base(model_);
      base && holds(folder, run_file::base) && base->copy() != read_file(folder / run_file::base)) {
    refuse_changes(folder, {"the model's ONNX file has another graph or other weights now"});
  }
  History history = in_file(
      file, [&] { return History::from(checkpoint, task_of(network.model()).metric_names()); });
  in_file(file, [&] { restore_snapshot(network, checkpoint); });
  if (identity_.chooses_background(checkpoint)) replace_file(folder / run_file::model, model_text_);
  return history;
}

TrainingRecord RunFolder::record() const {
  return RecordFile::read(name()).value_or(RecordFile()).record;
}

void RunFolder::begin(Network& network, const Dataset& data,
                      const std::optional<History>& resumed) {
  record_ = {provenance_of(network.model()).record, data.held_out};
  metadata_ = weights_metadata(network.model());
  write([&](const fs::path& folder) {
    record_.write(folder);
    write_missing_files(folder);
    if (!resumed) return;
    move_if_there(folder / best_at_checkpoint, folder / run_file::best);
    if (std::error_code ignored; resumed->best() == nullptr)
      fs::remove(folder / run_file::best, ignored);
    write_from(folder, take_snapshot(network), *resumed, network.status().steps);
    remove_temporary_files(folder);
  });
}

void RunFolder::save(TensorArchive snapshot, const History& history, std::int64_t step,
                     std::optional<TensorArchive> earlier_best) {
  finish_saving();
  identity_.add_to(snapshot);
  history.add_to(snapshot);
  auto write_all = [this, checkpoint = std::move(snapshot), history, step,
                    best = std::move(earlier_best)](const fs::path& folder) {
    // They tell of an ending that the run has gone past.
    std::error_code ignored;
    for (const char* name : {run_file::report, run_file::result})
      fs::remove(folder / name, ignored);
    write_missing_files(folder);
    if (best && best_step(history) != step)
      write_weights(waiting_best(folder, best_step(history)), *best);
    write_checkpoint_file(folder / run_file::checkpoint, checkpoint);
    write_from(folder, checkpoint, history, step);
  };
  saving_ = std::async(std::launch::async, &RunFolder::write, this, std::move(write_all));
}

void RunFolder::save_scores(const History& history,
                            const std::optional<TensorArchive>& earlier_best) {
  finish_saving();
  write([&](const fs::path& folder) {
    if (earlier_best) {
      const fs::path newer = waiting_best(folder, best_step(history));
      write_weights(newer, *earlier_best);
      move_if_there(folder / run_file::best, folder / best_at_checkpoint);
      move_if_there(newer, folder / run_file::best);
    }
    replace_file(folder / run_file::metrics, history.to_csv(held_out_));
  });
}

void RunFolder::finish_saving() {
  try {
    if (saving_.valid()) saving_.get();
  } catch (const Error& error) {
    if (!has_checkpoint(lock_->handle())) throw;
    fail(error.code(), "{}. The last checkpoint is whole, and the run can be resumed from it",
         error.what());
  }
}

void RunFolder::write(const std::function<void(const fs::path&)>& action) {
  do {
    if (!lock_->is_held()) {
      fs::path lost = name().lexically_normal();
      if (!lost.has_filename()) lost = lost.parent_path();
      lock_ = std::make_unique<FolderLock>(make_run_folder(lost += "-rescued"));
      is_new_ = true;
    }
    try {
      action(lock_->handle());
    } catch (const Error& error) {
      if (!lock_->is_held()) continue;
      std::string message = error.what();
      const std::string handle = lock_->handle();
      if (message.starts_with(handle))
        message.replace(0, handle.size(), printable(name().native()));
      throw Error(error.code(), message);
    }
  } while (!lock_->is_held());
}

void RunFolder::write_weights(const fs::path& file, const TensorArchive& checkpoint) const {
  TensorArchive weights = weights_in(checkpoint);
  weights.metadata = metadata_;
  write_safetensors(file, weights);
}

void RunFolder::write_from(const fs::path& folder, const TensorArchive& checkpoint,
                           const History& history, std::int64_t step) const {
  write_weights(folder / run_file::weights, checkpoint);
  if (history.best() != nullptr && best_step(history) == step) {
    write_weights(folder / run_file::best, checkpoint);
  } else {
    move_if_there(waiting_best(folder, best_step(history)), folder / run_file::best);
  }
  replace_file(folder / run_file::metrics, history.to_csv(held_out_));
}

void RunFolder::write_missing_files(const fs::path& folder) const {
  if (!holds(folder, run_file::base)) ModelFile::store_base(model_, folder);
  if (!holds(folder, run_file::model)) replace_file(folder / run_file::model, model_text_);
  if (!holds(folder, run_file::trained_on)) record_.write(folder);
}

void RunFolder::give_up() noexcept {
  std::error_code ignored;
  const fs::path folder = name();
  for (const char* file :
       {run_file::model, run_file::base, run_file::trained_on, run_file::metrics}) {
    fs::remove(lock_->handle() / file, ignored);
  }
  lock_.reset();
  if (is_new_) fs::remove(folder, ignored);
}

}  // namespace convolt
