#include "train/run_folder.hpp"

#include "formats/checkpoint_file.hpp"
#include "formats/file.hpp"
#include "network/snapshot.hpp"
#include "train/run_summary.hpp"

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
  return metrics == History().to_csv("test") || metrics == History().to_csv("validation");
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
  if (resume && resumable) return;
  for (const char* name : {run_file::model, run_file::weights, run_file::best, run_file::checkpoint,
                           run_file::metrics, run_file::result, run_file::report}) {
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

RunFolder::RunFolder(fs::path path, const Model& model, const Dataset& data, bool resume)
    : path_(std::move(path)),
      model_text_(model.to_yaml()),
      held_out_(data.validation.size() > 0 ? "validation" : "test"),
      identity_(model, data) {
  // Very many class names can pass the limits of a model file, and make the run unreadable.
  Model::parse(model_text_, path_ / run_file::model);

  check_run_folder(path_, resume);
  is_new_ = make_folders(path_);
  lock_.emplace(path_);
  check_run_folder(path_, resume);  // A whole run may have come and gone in between.
  if (resume) remove_temporary_files(path_);
  if (has_checkpoint(path_)) return;
  try {
    replace_file(path_ / run_file::metrics, History().to_csv(held_out_));
    replace_file(path_ / run_file::model, model_text_);
  } catch (...) {
    give_up();
    throw;
  }
}

RunFolder::~RunFolder() {
  if (saving_.valid()) saving_.wait();
  if (!has_checkpoint(path_)) give_up();
}

std::optional<History> RunFolder::resume(Network& network) {
  if (!has_checkpoint(path_)) return std::nullopt;
  const fs::path file = path_ / run_file::checkpoint;
  const TensorArchive checkpoint = read_checkpoint(path_);
  refuse_changes(path_, in_file(file, [&] { return identity_.changes_from(checkpoint); }));
  History history = in_file(file, [&] { return History::from(checkpoint); });
  in_file(file, [&] { restore_snapshot(network, checkpoint); });
  if (!holds(path_, run_file::model)) replace_file(path_ / run_file::model, model_text_);
  write_from(checkpoint, history, network.status().steps);
  return history;
}

void RunFolder::save(TensorArchive snapshot, const History& history, std::int64_t step) {
  finish_saving();
  identity_.add_to(snapshot);
  history.add_to(snapshot);
  saving_ = std::async(std::launch::async, [this, checkpoint = std::move(snapshot), history, step] {
    // They tell of an ending that the run has gone past.
    std::error_code ignored;
    for (const char* name : {run_file::report, run_file::result}) fs::remove(path_ / name, ignored);
    write_checkpoint_file(path_ / run_file::checkpoint, checkpoint);
    write_from(checkpoint, history, step);
  });
}

void RunFolder::finish_saving() {
  try {
    if (saving_.valid()) saving_.get();
  } catch (const Error& error) {
    if (!has_checkpoint(path_)) throw;
    fail(error.code(), "{}. The last checkpoint is whole, and the run can be resumed from it",
         error.what());
  }
}

void RunFolder::write_from(const TensorArchive& checkpoint, const History& history,
                           std::int64_t step) const {
  const TensorArchive weights = weights_in(checkpoint);
  write_safetensors(path_ / run_file::weights, weights);
  if (const EpochResult* best = history.best(); best != nullptr && best->status.steps == step) {
    write_safetensors(path_ / run_file::best, weights);
  }
  replace_file(path_ / run_file::metrics, history.to_csv(held_out_));
}

void RunFolder::give_up() noexcept {
  std::error_code ignored;
  for (const char* name : {run_file::model, run_file::metrics}) fs::remove(path_ / name, ignored);
  lock_.reset();
  if (is_new_) fs::remove(path_, ignored);
}

}  // namespace convolt
