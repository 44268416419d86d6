#pragma once

#include "convolt/runs.hpp"

namespace convolt {

/// The names of a run folder's files.
namespace run_file {
inline constexpr const char* model = "model.yaml";
inline constexpr const char* checkpoint = "checkpoint.bin";
inline constexpr const char* weights = "weights.safetensors";
inline constexpr const char* best = "best.safetensors";
inline constexpr const char* metrics = "metrics.csv";
inline constexpr const char* result = "result.json";
inline constexpr const char* report = "report.html";
}  // namespace run_file

/// Writes result.json, from which `read_run` learns how the run ended.
void write_result(const std::filesystem::path& folder, const TrainingResult& result,
                  const Device& device);

/// Whether result.json is there, and says what `write_result` would of the steps and the ending.
bool has_result(const std::filesystem::path& folder, const TrainingResult& result);

}  // namespace convolt
