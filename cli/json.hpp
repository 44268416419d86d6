#pragma once

#include "convolt/inspect.hpp"
#include "convolt/runs.hpp"
#include "convolt/survey.hpp"
#include "predictions.hpp"

/// What --json prints. Scripts rely on these keys, so they may be added to but never changed.
namespace convolt::cli::json {

void print(const TrainingResult& result, const Dataset& data, const std::string& task,
           const Device& device);
void print(const DataSurvey& survey, const std::string& task, bool lists_examples);
void print(const std::vector<RunSummary>& runs);
void print(const ClassReport& report, const std::string& task,
           const std::vector<std::string>& names, const std::vector<Sample>& samples,
           std::optional<std::int64_t> overlap, const Device& device);
void print(const Predictions& predictions, const Network& network);
void print(const Summary& summary, const Workload& workload, const Network& network);
void print(const BenchmarkResult& result, const Workload& workload, const Device& device,
           bool profile);
void print(const std::vector<std::filesystem::path>& files, const Device& device);
void print(const std::vector<DeviceInfo>& devices);
void print_export(const std::string& file, const Shape& input, bool normalizes);

}  // namespace convolt::cli::json
