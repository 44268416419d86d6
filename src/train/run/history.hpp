#pragma once

#include <cmath>

#include "convolt/training.hpp"
#include "formats/safetensors.hpp"
#include "train/loss_total.hpp"

namespace convolt {

/// What a run has done so far, beyond what its network holds.
struct History {
  explicit History(std::vector<std::string> names) : metric_names(std::move(names)) {}

  std::vector<std::string> metric_names;  ///< The task's. The first picks the best epoch.
  std::vector<EpochResult> epochs;
  LossTotal loss;  ///< Of those epochs. That of the open one is in the network.
  double seconds = 0;
  int open_epoch = 0;    ///< The one that has begun and has no result yet, from 1; else 0.
  double opened_at = 0;  ///< What `seconds` was then.
  std::optional<Evaluation> test;  ///< If the test split was scored with the present weights.
  double first_loss = NAN;         ///< Of the first step that had one.
  int patience = 0;                ///< The last that the run was given.

  void add(const EpochResult& epoch);

  /// Whether an epoch with this score would become the best.
  bool is_beaten_by(const Evaluation& score) const;

  /// See `TrainingResult::best`. Null if no epoch was scored.
  const EpochResult* best() const;

  /// The text of metrics.csv. `held_out` names the split in its columns.
  std::string to_csv(std::string_view held_out) const;

  /// As tensors named "history/...", without rounding.
  void add_to(TensorArchive& checkpoint) const;
  static History from(const TensorArchive& checkpoint, std::vector<std::string> metric_names);

 private:
  void rank(std::size_t epoch);

  std::optional<std::size_t> best_;
};

}  // namespace convolt
