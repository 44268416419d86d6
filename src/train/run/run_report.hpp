#pragma once

#include "convolt/training.hpp"

namespace convolt {

/// Writes result.json and report.html into the folder of a run that has ended, unless those that
/// are there tell of the same ending. Scores the test split once more, if the run did.
void write_report(const std::filesystem::path& folder, Network& network, const Dataset& data,
                  const TrainingResult& result);

}  // namespace convolt
