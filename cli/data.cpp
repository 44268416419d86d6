#include <fmt/core.h>

#include <algorithm>

#include "commands.hpp"
#include "convolt/error.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

void print_classes(const DataSurvey& survey) {
  constexpr std::size_t most_rows = 100;
  const std::size_t classes = survey.splits[0].class_counts.size();
  std::vector<std::string> heading{"", "class"};
  std::vector<std::string> total{
      "", survey.task.empty() || survey.task == "classify" ? "all" : "examples"};
  for (const DataSurvey::Part& split : survey.splits) {
    heading.push_back(split.name);
    total.push_back(with_commas(std::ssize(split.examples)));
  }
  Table table("><" + std::string(survey.splits.size(), '>'), heading);
  for (std::size_t label = 0; label < std::min(classes, most_rows); ++label) {
    std::vector<std::string> row{std::to_string(label), survey.classes[label]};
    for (const DataSurvey::Part& split : survey.splits)
      row.push_back(with_commas(split.class_counts[label]));
    table.add(std::move(row));
  }
  if (classes > most_rows) table.add({"", fmt::format("and {} more", classes - most_rows)});
  table.add(std::move(total));
  table.print();
}

void print_duplicates(const DataSurvey& survey) {
  constexpr std::size_t most_lines = 10;
  const auto example_at = [&](DataSurvey::Place place) -> const DataSurvey::Example& {
    return survey.splits[place.split].examples[place.example];
  };
  const auto name_at = [&](DataSurvey::Place place) {
    const std::filesystem::path& file = example_at(place).file;
    return file.empty() ? fmt::format("{}[{}]", survey.splits[place.split].name, place.example)
                        : printable(file.native());
  };
  std::int64_t across_splits = 0;
  std::int64_t across_classes = 0;
  for (const std::vector<DataSurvey::Place>& group : survey.duplicates) {
    const auto has_other_label = [&](DataSurvey::Place place) {
      return example_at(place).label != example_at(group[0]).label;
    };
    across_splits += group.front().split != group.back().split ? 1 : 0;
    across_classes += std::ranges::any_of(group, has_other_label) ? 1 : 0;
  }
  if (survey.duplicates.empty()) return fmt::print("\nno duplicates\n");
  fmt::print("\n{} of duplicates, {} across splits and {} across classes:\n",
             counted(std::ssize(survey.duplicates), "group", "groups"), with_commas(across_splits),
             with_commas(across_classes));
  for (std::size_t i = 0; i < std::min(survey.duplicates.size(), most_lines); ++i) {
    const std::vector<DataSurvey::Place>& group = survey.duplicates[i];
    fmt::print("  {} = {}{}\n", name_at(group.front()), name_at(group.back()),
               group.size() > 2 ? fmt::format(", and {} more", group.size() - 2) : "");
  }
  if (survey.duplicates.size() > most_lines) fmt::print("  --json lists them all\n");
}

}  // namespace

void run_data(const Arguments& arguments) {
  if (arguments.list && !arguments.json)
    throw Error(ErrorCode::invalid_argument, "--list needs --json");
  if (!arguments.html.empty()) check_output(arguments.html, ".html");
  const Model model = load_model(arguments);
  ProgressBar bar;
  const DataSurvey survey =
      survey_data(arguments.data, reading_options(arguments, model, {}, bar), arguments.html);
  bar.clear();
  for (const std::string& note : survey.notes) tell("note: " + printable_lines(note));
  const std::string task = survey.task.empty() ? model.task_name() : survey.task;
  if (arguments.json) return json::print(survey, task, arguments.list);

  if (task != "classify")
    fmt::print("the task is {}{}\n", task,
               task == "segment"  ? "; classes count their pixels"
               : task == "detect" ? "; classes count their boxes"
                                  : "");
  print_classes(survey);
  print_duplicates(survey);
  if (!arguments.html.empty()) fmt::print("open {} to see examples\n", printable(arguments.html));
}

}  // namespace convolt::cli
