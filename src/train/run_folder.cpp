#include "train/run_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "core/fail.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

constexpr const char* model_file = "model.yaml";
constexpr const char* weights_file = "weights.safetensors";
constexpr const char* metrics_file = "metrics.csv";

[[noreturn]] void fail_to_write(const fs::path& folder, const std::error_code& error) {
  const bool full = error == std::errc::no_space_on_device || error == std::errc::io_error;
  fail(full ? ErrorCode::io : ErrorCode::invalid_argument, "can't write a run to {}: {}",
       folder.string(), error.message());
}

/// False if the folder was there already.
bool make_folders(const fs::path& folder) {
  std::error_code error;
  const bool made = !folder.empty() && fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error);
  return made;
}

/// Of two processes that both found the folder free, only one can create this file.
void claim(const fs::path& folder) {
  const int file = open((folder / metrics_file).c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (file < 0) {
    const std::error_code error(errno, std::generic_category());
    check_run_folder(folder);
    fail_to_write(folder, error);
  }
  close(file);
}

}  // namespace

void check_run_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    fail(ErrorCode::invalid_argument, "{} is a file, but a run needs a folder", folder.string());
  }
  for (const char* name : {model_file, weights_file, metrics_file}) {
    if (fs::exists(folder / name, error)) {
      fail(ErrorCode::invalid_argument,
           "{} already holds a {}, which a new run would overwrite; choose another folder",
           folder.string(), name);
    }
  }
}

fs::path make_run_folder(const fs::path& stem) {
  make_folders(stem.parent_path());
  for (int number = 1;; ++number) {
    fs::path folder = fmt::format("{}-{}", stem.string(), number);
    std::error_code error;
    if (fs::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists) fail_to_write(folder, error);
  }
}

RunFolder::RunFolder(fs::path path, const Model& model, std::string_view held_out)
    : path_(std::move(path)),
      metrics_(fmt::format(
          "epoch,steps,train_loss,{0}_loss,{0}_accuracy,skipped_steps,loss_scale\n", held_out)) {
  // Very many class names can pass the limits of a model file, and make the run unreadable.
  const std::string text = model.to_yaml();
  Model::parse(text, path_ / model_file);

  check_run_folder(path_);
  is_new_ = make_folders(path_);
  claim(path_);
  try {
    replace_file(path_ / model_file, text);
    replace_file(path_ / metrics_file, metrics_);
  } catch (...) {
    give_up();
    throw;
  }
}

RunFolder::~RunFolder() {
  if (!has_weights_) give_up();
}

void RunFolder::save_weights(Network& network) {
  network.save_weights(path_ / weights_file);
  has_weights_ = true;
}

void RunFolder::record(const EpochResult& epoch) {
  metrics_ += fmt::format("{},{},{:.7g},{:.7g},{:.7g},{},{}\n", epoch.epoch, epoch.status.steps,
                          epoch.train_loss, epoch.held_out.loss, epoch.held_out.accuracy,
                          epoch.status.skipped_steps, epoch.status.loss_scale);
  replace_file(path_ / metrics_file, metrics_);
}

void RunFolder::give_up() noexcept {
  std::error_code ignored;
  for (const char* name : {model_file, metrics_file}) fs::remove(path_ / name, ignored);
  if (is_new_) fs::remove(path_, ignored);
}

}  // namespace convolt
