#include "train/run/run_summary.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/bytes.hpp"
#include "formats/csv.hpp"
#include "formats/file.hpp"
#include "frontends/yaml/module_of.hpp"
#include "objective/metrics.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::array<std::string_view, 5> endings{"finished", "max_steps", "early_stopping",
                                                  "interrupted", "diverged"};

/// An empty cell gives `absent`.
template <class Number>
Number number_in(const CsvRow& row, std::size_t column, std::optional<Number> absent = {}) {
  const std::string_view text = row.cell(column);
  if (text.empty() && absent) return *absent;
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    reject("line {}: column {} is '{}'; expected a number", row.line, column + 1, printable(text));
  }
  return value;
}

void read_metrics(std::string_view text, RunSummary& run) {
  CsvReader reader(text, ',');
  const CsvRow heading = reader.next().value_or(CsvRow());
  if (heading.cell(0) != "epoch" || heading.cell(2) != "train_loss") {
    reject("it doesn't start with the heading 'epoch,steps,train_loss'");
  }
  if (heading.cell(3) == "validation_loss") run.held_out = "validation";
  const std::string metric(heading.cell(4).substr(heading.cell(4).find('_') + 1));
  while (const std::optional<CsvRow> row = reader.next()) {
    const auto real = [&](std::size_t column) { return number_in<double>(*row, column, NAN); };
    run.epochs.push_back({number_in<int>(*row, 0),
                          {number_in<int64_t>(*row, 1), number_in<int64_t>(*row, 5, 0), real(6)},
                          real(2),
                          make_evaluation(real(3), 0, {{metric, real(4)}}),
                          NAN});
    run.steps = run.epochs.back().status.steps;
  }
}

/// Skips the result of an earlier part of a run that has since gone on.
void read_result(std::string_view text, RunSummary& run) {
  try {
    const json result = json::parse(text);
    const auto real = [&](const char* key) {
      return result.at(key).is_null() ? NAN : result.at(key).get<double>();
    };
    const auto* ending = std::ranges::find(endings, result.at("ending").get<std::string>());
    if (ending == endings.end()) reject("its 'ending' is unknown");
    if (result.at("steps").get<int64_t>() < run.steps) return;
    run.steps = result.at("steps").get<int64_t>();
    run.ending = static_cast<Ending>(ending - endings.begin());
    run.test_loss = real("test_loss");
    run.test_accuracy = real("test_accuracy");
    for (const auto& [key, value] : result.items()) {
      if (key.starts_with("test_") && key != "test_loss" && key != "test_overlap" &&
          value.is_number())
        run.test_metrics[key.substr(std::size("test_") - 1)] = value.get<double>();
    }
    run.seconds = real("train_seconds");
    run.device = result.at("device").get<std::string>();
    if (const json overlap = result.value("test_overlap", json()); !overlap.is_null()) {
      run.test_overlap = overlap.get<int64_t>();
    }
  } catch (const json::exception& error) {
    reject("it isn't the result of a run: {}", printable(error.what()));
  }
}

/// Without an ending if result.json is missing or damaged.
RunSummary result_in(const fs::path& folder) try {
  RunSummary run;
  read_result(read_file(folder / run_file::result), run);
  return run;
} catch (const Error&) {
  return {};
}

}  // namespace

std::string_view name_of(Ending ending) { return endings.at(static_cast<std::size_t>(ending)); }

std::vector<std::string> main_score_column(const std::vector<RunSummary>& runs) {
  std::set<std::string> titles;
  for (const RunSummary& run : runs) {
    const std::vector<Score> scores = main_scores(run.test_metrics);
    if (!scores.empty()) titles.insert(scores[0].title());
  }
  std::vector<std::string> column{titles.empty()       ? "test accuracy"
                                  : titles.size() == 1 ? "test " + *titles.begin()
                                                       : "test score"};
  for (const RunSummary& run : runs) {
    const std::vector<Score> scores = main_scores(run.test_metrics);
    column.push_back(scores.empty()      ? "-"
                     : titles.size() > 1 ? scores[0].title() + " " + scores[0].text()
                                         : scores[0].text());
  }
  return column;
}

void write_result(const fs::path& folder, const TrainingResult& result, const Device& device) {
  json object{{"steps", result.status.steps},
              {"ending", name_of(result.ending)},
              {"test_loss", result.test.loss},
              {"test_accuracy", result.test.accuracy},
              {"train_seconds", result.seconds},
              {"device", device.name()},
              {"test_overlap", result.test_overlap ? json(*result.test_overlap) : json()}};
  for (const auto& [name, value] : result.test.metrics) object["test_" + name] = value;
  replace_file(folder / run_file::result, object.dump(2) + "\n");
}

std::optional<Ending> read_ending(const fs::path& folder) { return result_in(folder).ending; }

bool has_result(const fs::path& folder, const TrainingResult& result) {
  const RunSummary run = result_in(folder);
  return run.steps == result.status.steps && run.ending == result.ending;
}

RunSummary read_run(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder / run_file::metrics, ignored)) {
    reject_path(folder,
                "expected a run folder, with the {} that training writes; for the runs in a "
                "folder, write FOLDER/*",
                run_file::metrics);
  }
  const Model model = Model::load(folder);
  RunSummary run{folder, model.task_name()};
  for (const LayerCost& cost : layer_costs(*module_of(model))) {
    run.parameters += cost.parameters;
    run.flops += cost.flops;
  }
  parse_file(folder / run_file::metrics,
             [&](std::string_view bytes) { read_metrics(decode_text(bytes), run); });
  if (fs::exists(folder / run_file::result, ignored)) {
    parse_file(folder / run_file::result, [&](std::string_view text) { read_result(text, run); });
  }
  return run;
}

}  // namespace convolt
