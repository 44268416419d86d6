#include <fmt/core.h>

#include <charconv>

#include "class_table.hpp"
#include "commands.hpp"
#include "convolt/detection.hpp"
#include "convolt/error.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

/// Evenly spaced, since a split is often sorted by class.
std::vector<Sample> classify_some(Network& network, const Dataset& data, std::int64_t count) {
  std::vector<Sample> samples;
  count = std::min<std::int64_t>(count, std::ssize(data.test.labels));
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t index = i * data.test.size() / count;
    const Tensor scores = network.predict(data.test.read(index, 1));
    samples.push_back({index, data.classes.at(data.test.labels[index]),
                       best_classes(network.model(), scores).front().front(),
                       data.test.file(index)});
  }
  return samples;
}

void print(const std::vector<Sample>& samples) {
  Table table("<<<>", {"example", "class", "guess", "probability"});
  for (const Sample& sample : samples) {
    table.add({sample.file.empty() ? std::to_string(sample.index) : sample.file, sample.name,
               sample.guess.name, fmt::format("{:.1f}%", 100 * sample.guess.probability)});
  }
  table.print();
  fmt::print("\n");
}

/// For a model that only counts its classes, where the files have fewer. Unless those are called by
/// their numbers, nothing tells which outputs they are.
void label_by_number(Dataset& data, int count, const Arguments& arguments) {
  std::vector<int> numbers;
  for (const std::string& name : data.classes) {
    int& number = numbers.emplace_back(-1);
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr == end && number >= 0 && number < count)
      continue;
    throw Error(ErrorCode::invalid_data,
                fmt::format("{} has {} of the model's {} classes, which have no names, so it isn't "
                            "known which one '{}' is; name them all with --classes FILE",
                            arguments.data, data.classes.size(), count, name));
  }
  for (int& label : data.test.labels) label = numbers[label];
  data.classes.clear();
  while (std::ssize(data.classes) < count)
    data.classes.push_back(std::to_string(data.classes.size()));
}

void score_file(const Arguments& arguments) {
  if (!arguments.weights.empty() || !arguments.classes.empty() || arguments.show > 0 ||
      !arguments.assignments.empty()) {
    throw Error(ErrorCode::invalid_argument,
                "--detections takes the place of a model, so it can't go with --weights, "
                "--classes, --show or --set");
  }
  ProgressBar bar;
  const auto [score, classes, notes] = score_detections(
      arguments.detections, arguments.data, reading_options(arguments, Model(), {}, bar));
  bar.clear();
  for (const std::string& note : notes) tell("note: " + printable_lines(note));
  if (arguments.json) return json::print({score}, "detect", classes, {}, {}, Device("cpu"));
  print_class_metrics(score, classes);
  fmt::print("{} on {}\n", describe(score, "test"), counted(score.examples, "example", "examples"));
}

}  // namespace

void run_eval(const Arguments& arguments) {
  if (!arguments.detections.empty()) return score_file(arguments);
  if (arguments.model.empty())
    throw Error(ErrorCode::invalid_argument, "MODEL is required; see 'convolt eval --help'");
  const std::string& results = arguments.save_detections;
  if (!results.empty()) check_output(results, ".json");
  Model model = load_trained_model(arguments);
  check_single_ports(model);
  const Device device(arguments.device, arguments.cpu);
  ProgressBar bar;
  Dataset data =
      load_data(arguments, model, {.classes = model.class_names(), .test_only = true}, bar);
  if (data.test.size() == 0) {
    throw Error(ErrorCode::invalid_data, arguments.data + ": there are no test examples");
  }
  if (arguments.show > 0 && data.test.has_targets()) {
    throw Error(ErrorCode::invalid_argument,
                "--show is for data with one class for each example; for other tasks, open the "
                "run's report.html");
  }
  model = for_task_of(model, data);
  const Shape& shape = data.test.inputs.shape();
  if (model.input().empty()) model.set_input({shape.begin() + 1, shape.end()});
  if (model.class_count() == 0 && !data.classes.empty()) model.set_class_names(data.classes);
  if (model.class_count() == 0) {
    model.set_class_count(static_cast<int>(data.test.targets.shape()[1]));
  }
  if (model.class_count() > std::ssize(data.classes) && !data.test.file(0).empty() &&
      !data.test.has_targets()) {
    label_by_number(data, model.class_count(), arguments);
  }
  check_data(arguments, model, data.test);

  Network network = make_network(arguments, model, device, bar);
  load_trained_weights(arguments, network);
  const std::int64_t batch = batch_to_infer(arguments, model);
  const ClassReport report = results.empty()
                                 ? evaluate_by_class(network, data.test, batch)
                                 : ClassReport{save_detections(results, network, data.test, batch)};
  std::vector<std::string> names = data.classes;
  while (names.size() < report.classes.size()) names.push_back(std::to_string(names.size()));
  const std::vector<Sample> samples = classify_some(network, data, arguments.show);
  const std::optional<std::int64_t> overlap = count_overlap(model, data.test);
  if (arguments.json)
    return json::print(report, model.task_name(), names, samples, overlap, device);

  const Evaluation& result = report.overall;
  if (!report.classes.empty()) print_classes(report.classes, names);
  if (!result.class_metrics.empty()) print_class_metrics(result, names);
  if (!samples.empty()) print(samples);
  fmt::print(
      "{}{} on {}{}\n", describe(result, "test"),
      report.classes.size() > 5 ? fmt::format(", top-5 {:.2f}%", 100 * result.top5_accuracy) : "",
      counted(result.examples, "example", "examples"), describe_overlap(overlap, result.examples));
}

}  // namespace convolt::cli
