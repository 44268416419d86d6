#pragma once

#include "convolt/run_files.hpp"
#include "convolt/runs.hpp"

namespace convolt {

/// Writes result.json, from which `read_run` learns how the run ended.
void write_result(const std::filesystem::path& folder, const TrainingResult& result,
                  const Device& device);

/// What result.json says, if it is there and can be read.
std::optional<Ending> read_ending(const std::filesystem::path& folder);

/// Whether result.json is there, and says what `write_result` would of the steps and the ending.
bool has_result(const std::filesystem::path& folder, const TrainingResult& result);

}  // namespace convolt
