#pragma once

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"
#include "convolt/scores.hpp"

namespace convolt {

/// Scores a detector as `evaluate` does, and writes the boxes that were scored to a `file` in the
/// format of COCO's results. The examples must come from files.
CONVOLT_API Evaluation save_detections(const std::filesystem::path& file, Network& network,
                                       const Examples& examples, std::int64_t batch = 0);

struct DetectionScores {
  Evaluation score;  ///< It has no loss.
  std::vector<std::string> classes;
  std::vector<std::string> notes;  ///< As `Dataset::notes`.
};

/// Scores such a `file`, from any program, on the test split of the `data`, or on all of its images
/// if it has no held-out split. Throws `ErrorCode::invalid_data` for ids that the split lacks.
CONVOLT_API DetectionScores score_detections(const std::filesystem::path& file,
                                             const std::filesystem::path& data,
                                             DataOptions options = {});

}  // namespace convolt
