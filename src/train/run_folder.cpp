#include "train/run_folder.hpp"

#include "formats/checkpoint_file.hpp"
#include "formats/file.hpp"
#include "network/snapshot.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

constexpr const char* model_file = "model.yaml";
constexpr const char* checkpoint_file = "checkpoint.bin";
constexpr const char* weights_file = "weights.safetensors";
constexpr const char* best_file = "best.safetensors";
constexpr const char* metrics_file = "metrics.csv";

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
  if (!holds(folder, metrics_file) || holds(folder, weights_file) || holds(folder, best_file))
    return false;
  const std::string metrics = read_file(folder / metrics_file, 1024);
  return metrics == History().to_csv("test") || metrics == History().to_csv("validation");
}

TensorArchive read_checkpoint(const fs::path& folder) {
  try {
    return read_checkpoint_file(folder / checkpoint_file);
  } catch (const Error& error) {
    if (!holds(folder, weights_file)) throw;
    fail(error.code(), "{}. A new run can still start from {}", error.what(),
         (folder / weights_file).string());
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

bool has_checkpoint(const fs::path& folder) { return holds(folder, checkpoint_file); }

void check_run_folder(const fs::path& folder, bool resume) {
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    fail(ErrorCode::invalid_argument, "{} is a file, but a run needs a folder", folder.string());
  }
  const bool resumable = has_checkpoint(folder) || holds_false_start(folder);
  if (resume && resumable) return;
  for (const char* name : {model_file, weights_file, best_file, checkpoint_file, metrics_file}) {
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
  Model::parse(model_text_, path_ / model_file);

  check_run_folder(path_, resume);
  is_new_ = make_folders(path_);
  lock_.emplace(path_);
  check_run_folder(path_, resume);  // A whole run may have come and gone in between.
  if (resume) remove_temporary_files(path_);
  if (has_checkpoint(path_)) return;
  try {
    replace_file(path_ / metrics_file, History().to_csv(held_out_));
    replace_file(path_ / model_file, model_text_);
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
  const fs::path file = path_ / checkpoint_file;
  const TensorArchive checkpoint = read_checkpoint(path_);
  refuse_changes(path_, in_file(file, [&] { return identity_.changes_from(checkpoint); }));
  History history = in_file(file, [&] { return History::from(checkpoint); });
  in_file(file, [&] { restore_snapshot(network, checkpoint); });
  if (!holds(path_, model_file)) replace_file(path_ / model_file, model_text_);
  write_from(checkpoint, history, network.status().steps);
  return history;
}

void RunFolder::save(TensorArchive snapshot, const History& history, std::int64_t step) {
  finish_saving();
  identity_.add_to(snapshot);
  history.add_to(snapshot);
  saving_ = std::async(std::launch::async, [this, checkpoint = std::move(snapshot), history, step] {
    write_checkpoint_file(path_ / checkpoint_file, checkpoint);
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
  write_safetensors(path_ / weights_file, weights);
  if (const EpochResult* best = history.best(); best != nullptr && best->status.steps == step) {
    write_safetensors(path_ / best_file, weights);
  }
  replace_file(path_ / metrics_file, history.to_csv(held_out_));
}

void RunFolder::give_up() noexcept {
  std::error_code ignored;
  for (const char* name : {model_file, metrics_file}) fs::remove(path_ / name, ignored);
  lock_.reset();
  if (is_new_) fs::remove(path_, ignored);
}

}  // namespace convolt
