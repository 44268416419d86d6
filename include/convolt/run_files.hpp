#pragma once

/// The names of a run folder's files. docs/reference/runs.md says what each holds.
namespace convolt::run_file {

inline constexpr const char* model = "model.yaml";
inline constexpr const char* base = "base.onnx";
inline constexpr const char* weights = "weights.safetensors";
inline constexpr const char* best = "best.safetensors";
inline constexpr const char* checkpoint = "checkpoint.bin";
inline constexpr const char* trained_on = "trained_on.bin";
inline constexpr const char* metrics = "metrics.csv";
inline constexpr const char* result = "result.json";
inline constexpr const char* report = "report.html";

}  // namespace convolt::run_file
