#pragma once

#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "convolt/training.hpp"

namespace convolt {

/// What a run folder tells about its run. A figure that isn't known is NaN.
struct RunSummary {
  std::filesystem::path folder;
  std::string task;  ///< As `Model::task_name`.
  std::int64_t parameters = 0;
  std::int64_t flops = 0;  ///< Forward, for one example.
  std::int64_t steps = 0;

  /// As far as metrics.csv holds them: without times and counts of examples.
  std::vector<EpochResult> epochs;
  std::string held_out = "test";  ///< The split that scored them: this or "validation".

  /// Unset, like the rest, while the run is under way and after it was killed.
  std::optional<Ending> ending;
  double test_loss = NAN;
  double test_accuracy = NAN;
  std::map<std::string, double> test_metrics;  ///< As `Evaluation::metrics`.
  double seconds = NAN;
  std::string device;
  std::optional<std::int64_t> test_overlap;  ///< See `TrainingResult`.
};

/// "finished", "max_steps", "early_stopping", "interrupted" or "diverged".
CONVOLT_API std::string_view name_of(Ending ending);

/// For a table of runs: the heading of their main scores on the test split, and then each one's.
CONVOLT_API std::vector<std::string> main_score_column(const std::vector<RunSummary>& runs);

/// Throws `ErrorCode::invalid_data`, naming the file, unless `folder` holds a run.
CONVOLT_API RunSummary read_run(const std::filesystem::path& folder);

/// Writes one self-contained HTML page: a table of the runs, and their curves over each other.
CONVOLT_API void write_comparison(const std::vector<RunSummary>& runs,
                                  const std::filesystem::path& file);

}  // namespace convolt
