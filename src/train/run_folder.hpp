#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "convolt/training.hpp"

namespace convolt {

/// The files of one training run. Each is replaced in one step, so a reader never sees half of one.
class RunFolder {
 public:
  /// Claims `path` and writes the model. Throws if it holds a run, or another process claims it
  /// first. `held_out` names the split in the columns of metrics.csv.
  RunFolder(std::filesystem::path path, const Model& model, std::string_view held_out);

  /// Gives up the claim if no weights were saved, so that the same command can be tried again.
  ~RunFolder();

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  void save_weights(Network& network);
  void record(const EpochResult& epoch);

 private:
  void give_up() noexcept;

  std::filesystem::path path_;
  std::string metrics_;
  bool is_new_ = false;
  bool has_weights_ = false;
};

}  // namespace convolt
