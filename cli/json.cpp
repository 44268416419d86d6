#include "json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "setup.hpp"

namespace convolt::cli::json {
namespace {

using Json = nlohmann::ordered_json;

/// NaN becomes null, and bytes of a file's name that aren't UTF-8 become U+FFFD.
void print_object(const Json& object) {
  fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Json describe(const Guess& guess) {
  return {{"name", guess.name}, {"label", guess.label}, {"probability", guess.probability}};
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json describe(const DataSurvey::Part& split, std::int64_t index) {
  const DataSurvey::Example& example = split.examples[index];
  const auto where = [](bool is_known, const Json& value) { return is_known ? value : Json(); };
  Json object = {{"split", split.name},
                 {"file", where(!example.file.empty(), example.file.string())},
                 {"width", where(example.width > 0, example.width)},
                 {"height", where(example.height > 0, example.height)},
                 {"label", where(example.label >= 0, example.label)}};
  if (example.labels) object["labels"] = *example.labels;
  if (!example.values.empty()) object["values"] = example.values;
  if (!example.mask.empty()) object["mask"] = example.mask.string();
  if (example.boxes) object["boxes"] = Json::array();
  for (const auto& [x0, y0, x1, y1, label, crowd] : example.boxes.value_or(std::vector<TrueBox>()))
    object["boxes"].push_back({{"box", {x0, y0, x1, y1}}, {"label", label}, {"crowd", crowd}});
  if (example.file.empty()) object["row"] = index;
  return object;
}

Json describe_best(const TrainingResult& result, const char* split) {
  if (!result.best) return nullptr;
  Json object = {{"epoch", result.best->epoch},
                 {"loss", result.best->held_out.loss},
                 {"accuracy", result.best->held_out.accuracy},
                 {"selected_on", split}};
  for (const Score& score : main_scores(result.best->held_out.metrics))
    object[score.name] = score.value;
  return object;
}

Json with_scores(Json object, const std::string& task, const Evaluation& test) {
  object["task"] = task;
  for (const auto& [name, value] : test.metrics) object["test_" + name] = value;
  for (const auto& [name, values] : test.class_metrics) object["class_" + name] = values;
  return object;
}

/// Null where it would be many megabytes of zeros.
Json confusion_matrix(const std::vector<ClassScore>& classes) {
  constexpr std::size_t most_classes = 2000;
  if (classes.size() > most_classes) return nullptr;
  Json matrix = Json::array();
  for (const ClassScore& score : classes) {
    std::vector<std::int64_t> row(classes.size());
    for (const auto& [label, count] : score.guesses) row[label] = count;
    matrix.push_back(row);
  }
  return matrix;
}

Json list_kernels(const std::vector<KernelSummary>& kernels, bool timed) {
  Json list = Json::array();
  for (const KernelSummary& kernel : kernels) {
    list.push_back({{"layer", kernel.layer},
                    {"operation", kernel.operation},
                    {"implementation", kernel.implementation},
                    {"flops", kernel.flops},
                    {"bytes", kernel.bytes}});
    if (timed) list.back()["ms"] = kernel.ms;
    if (timed) list.back()["floor_ms"] = kernel.floor_ms;
  }
  return list;
}

}  // namespace

void print(const TrainingResult& result, const Dataset& data, const std::string& task,
           const Device& device) {
  print_object(with_scores({{"steps", result.status.steps},
                            {"train_loss", result.train_loss},
                            {"test_loss", result.test.loss},
                            {"test_accuracy", result.test.accuracy},
                            {"train_seconds", result.seconds},
                            {"skipped_steps", result.status.skipped_steps},
                            {"loss_scale", result.status.loss_scale},
                            {"classes", data.classes},
                            {"train_examples", data.train.size()},
                            {"validation_examples", data.validation.size()},
                            {"test_examples", result.test.examples},
                            {"device", device.name()},
                            {"out", result.folder.string()},
                            {"ending", name_of(result.ending)},
                            {"best", describe_best(result, held_out_split(data))},
                            {"loading_share", result.loading_share},
                            {"test_overlap", or_null(result.test_overlap)}},
                           task, result.test));
}

void print(const DataSurvey& survey, const std::string& task, bool lists_examples) {
  Json object = {{"task", task},
                 {"classes", survey.classes},
                 {"splits", Json::object()},
                 {"duplicates", Json::array()},
                 {"unreadable", survey.unreadable},
                 {"notes", survey.notes}};
  for (const DataSurvey::Part& split : survey.splits) {
    object["splits"][split.name] = {{"examples", split.examples.size()},
                                    {"class_counts", split.class_counts}};
    for (std::int64_t i = 0; lists_examples && i < std::ssize(split.examples); ++i) {
      object["examples"].push_back(describe(split, i));
    }
  }
  for (const std::vector<DataSurvey::Place>& group : survey.duplicates) {
    Json examples = Json::array();
    for (const auto& [split, example] : group)
      examples.push_back(describe(survey.splits[split], example));
    object["duplicates"].push_back(std::move(examples));
  }
  print_object(object);
}

void print(const std::vector<RunSummary>& runs) {
  Json list = Json::array();
  for (const RunSummary& run : runs) {
    list.push_back({{"out", run.folder.string()},
                    {"task", run.task},
                    {"test_accuracy", run.test_accuracy},
                    {"test_loss", run.test_loss},
                    {"test_overlap", or_null(run.test_overlap)},
                    {"parameters", run.parameters},
                    {"flops", run.flops},
                    {"train_seconds", run.seconds},
                    {"steps", run.steps},
                    {"device", run.ending ? Json(run.device) : Json()},
                    {"ending", run.ending ? Json(name_of(*run.ending)) : Json()}});
    for (const Score& score : main_scores(run.test_metrics))
      list.back()["test_" + score.name] = score.value;
  }
  print_object({{"runs", list}});
}

void print(const ClassReport& report, const std::string& task,
           const std::vector<std::string>& names, const std::vector<Sample>& samples,
           std::optional<std::int64_t> overlap, const Device& device) {
  const Evaluation& result = report.overall;
  Json object = {{"test_loss", result.loss},
                 {"test_accuracy", result.accuracy},
                 {"test_top5_accuracy", result.top5_accuracy},
                 {"test_examples", result.examples},
                 {"test_overlap", or_null(overlap)},
                 {"classes", names},
                 {"class_examples", Json::array()},
                 {"class_accuracy", Json::array()},
                 {"confusion", confusion_matrix(report.classes)},
                 {"device", device.name()}};
  for (const ClassScore& score : report.classes) {
    object["class_examples"].push_back(score.examples);
    object["class_accuracy"].push_back(score.accuracy);
    object["class_precision"].push_back(score.precision);
    object["class_recall"].push_back(score.accuracy);
    object["class_f1"].push_back(score.f1);
  }
  for (const Sample& sample : samples) {
    object["samples"].push_back({{"example", sample.index},
                                 {"file", sample.file.empty() ? Json() : Json(sample.file)},
                                 {"class", sample.name},
                                 {"guess", describe(sample.guess)}});
  }
  print_object(with_scores(object, task, result));
}

void print(const Predictions& predictions, const Network& network) {
  Json rows = Json::array();
  for (const PredictedRow& prediction : predictions.rows) {
    Json row = {{"file", prediction.file}};
    if (prediction.row) row["row"] = *prediction.row;
    if (!prediction.mask.empty()) row["mask"] = prediction.mask;
    if (prediction.boxes) row["boxes"] = Json::array();
    for (const Box& box : prediction.boxes.value_or(std::vector<Box>())) {
      row["boxes"].push_back({{"box", {box.x0, box.y0, box.x1, box.y1}},
                              {"label", box.label},
                              {"name", box.name},
                              {"score", box.score}});
    }
    if (prediction.has_guesses) row["guesses"] = Json::array();
    for (const Guess& guess : prediction.guesses) row["guesses"].push_back(describe(guess));
    if (!prediction.values.empty()) row["values"] = prediction.values;
    rows.push_back(std::move(row));
  }
  print_object({{"task", network.model().task_name()},
                {"classes", network.model().class_names()},
                {"predictions", rows},
                {"shape", predictions.shape},
                {"device", network.device().name()}});
}

void print(const Summary& summary, const Workload& workload, const Network& network) {
  Json layers = Json::array();
  for (const LayerSummary& layer : summary.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"output", layer.output},
                      {"parameters", layer.parameters},
                      {"flops", layer.flops}});
  }
  const auto by_name = [](const std::vector<PortInfo>& ports) {
    Json shapes;
    for (const PortInfo& port : ports) shapes[port.name] = port.shape;
    return shapes;
  };
  print_object({{"input", network.model().input()},
                {"inputs", by_name(network.inputs())},
                {"outputs", by_name(network.outputs())},
                {"layers", layers},
                {"parameters", summary.parameters()},
                {"flops", summary.flops()},
                {"batch", workload.batch},
                {"training", workload.training},
                {"parameter_bytes", summary.parameter_bytes},
                {"activation_bytes", summary.activation_bytes},
                {"kernels", list_kernels(summary.kernels, false)},
                {"device", network.device().name()}});
}

void print(const BenchmarkResult& result, const Workload& workload, const Device& device,
           bool profile) {
  Json object = {{"step_ms", result.step_ms},        {"peak_bytes", result.peak_bytes},
                 {"kernels", result.kernels.size()}, {"batch", workload.batch},
                 {"training", workload.training},    {"skipped_steps", result.skipped_steps},
                 {"device", device.name()}};
  if (profile) object["profile"] = list_kernels(result.kernels, true);
  print_object(object);
}

void print(const std::vector<std::filesystem::path>& files, const Device& device) {
  print_object(
      {{"files", std::vector<std::string>(files.begin(), files.end())}, {"device", device.name()}});
}

void print(const std::vector<DeviceInfo>& devices) {
  Json list = Json::array();
  for (const DeviceInfo& device : devices) {
    list.push_back({{"name", device.name},
                    {"available", device.available},
                    {"memory_bytes", device.memory_bytes},
                    {"description", device.description}});
  }
  print_object({{"devices", list}});
}

void print_export(const std::string& file, const Shape& input, bool normalizes) {
  print_object({{"onnx", file}, {"input", input}, {"normalizes", normalizes}});
}

}  // namespace convolt::cli::json
