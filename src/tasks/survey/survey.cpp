#include "convolt/survey.hpp"

#include <algorithm>
#include <unordered_map>

#include "data/digest.hpp"
#include "data/originals.hpp"
#include "data/roles.hpp"
#include "formats/file.hpp"
#include "objective/task.hpp"
#include "report/html.hpp"
#include "tasks/regress/targets.hpp"
#include "tasks/survey/contact_sheet.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// An example of a `Dataset`.
struct Row {
  const Examples* examples;
  std::int64_t index;
};

std::vector<Row> rows_of(const Examples& examples) {
  std::vector<Row> rows;
  rows.reserve(examples.size());
  for (std::int64_t i = 0; i < examples.size(); ++i) rows.push_back({&examples, i});
  return rows;
}

/// The training split with a held-out tenth back in its places.
std::vector<Row> rejoined(const Dataset& data) {
  std::vector<Row> rows;
  const std::vector<Row> train = rows_of(data.train);
  auto next = train.begin();
  for (const Row& test : rows_of(data.test)) {
    while (next != train.end() && std::ssize(rows) < data.held_out[test.index])
      rows.push_back(*next++);
    rows.push_back(test);
  }
  rows.insert(rows.end(), next, train.end());
  return rows;
}

DataSurvey::Example describe(const Row& row) {
  const Examples& examples = *row.examples;
  DataSurvey::Example example{.file = examples.file(row.index)};
  const Originals* originals = examples.originals.get();
  const Shape& shape = (originals != nullptr ? originals->images : examples.inputs).shape();
  if (originals != nullptr && !originals->facts.empty()) {
    example.width = originals->facts[row.index].width;
    example.height = originals->facts[row.index].height;
  } else if (shape.size() == 4) {
    example.width = static_cast<int>(shape[3]);
    example.height = static_cast<int>(shape[2]);
  }
  return example;
}

DataSurvey::Part describe(const char* name, const std::vector<Row>& rows, const Dataset& data,
                          const Task& task) {
  DataSurvey::Part part{.name = name,
                        .class_counts = std::vector<std::int64_t>(data.classes.size())};
  for (const Row& row : rows) {
    task.describe(*row.examples, row.index, part.examples.emplace_back(describe(row)),
                  part.class_counts);
  }
  return part;
}

std::vector<std::vector<DataSurvey::Place>> find_duplicates(
    const std::vector<std::vector<Row>>& splits, const Dataset& data) {
  std::unordered_map<const Examples*, std::vector<Digest>> digests;
  for (const Examples* part : {&data.train, &data.validation, &data.test})
    digests[part] = digests_of(*part);
  std::unordered_map<Digest, std::size_t> group_of;
  std::vector<std::vector<DataSurvey::Place>> groups;
  for (int split = 0; split < std::ssize(splits); ++split) {
    for (std::int64_t i = 0; i < std::ssize(splits[split]); ++i) {
      const Row& row = splits[split][i];
      const auto [group, is_new] =
          group_of.try_emplace(digests[row.examples][row.index], groups.size());
      if (is_new) groups.emplace_back();
      groups[group->second].push_back({split, i});
    }
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  return groups;
}

}  // namespace

DataSurvey survey_data(const fs::path& path, DataOptions options, const fs::path& page) {
  options.test_only = false;
  options.memory_budget = 1;  // No pixels need be kept.
  LoadedData loaded = load_data(path, options, {3, 64, 64});
  const Dataset& data = loaded.data;
  const std::string name = !data.task.empty() ? data.task : options.task;
  const Task& task = name.empty() && options.targets ? any_targets() : task_named(name);
  in_file(path, [&] { task.check(data); });

  DataSurvey survey{.task = name,
                    .classes = data.classes,
                    .unreadable = std::move(loaded.unreadable),
                    .notes = data.notes};
  std::vector<std::vector<Row>> splits;
  const auto add = [&](const char* split, std::vector<Row> rows) {
    if (rows.empty()) return;
    survey.splits.push_back(describe(split, rows, data, task));
    splits.push_back(std::move(rows));
  };
  const bool is_split = data.held_out.empty();
  add("train", is_split ? rows_of(data.train) : rejoined(data));
  add("validation", rows_of(data.validation));
  if (is_split) add(loaded.tests_on_validation ? "validation" : "test", rows_of(data.test));
  survey.duplicates = find_duplicates(splits, data);

  if (!page.empty()) {
    const auto picture = [&](DataSurvey::Place place, std::string_view text) {
      const Row& row = splits[place.split][place.example];
      return task.picture(*row.examples, row.index, data.classes, text);
    };
    const std::string body =
        html::contact_sheet(survey, data.train.inputs.shape(), picture, task.legend(data.classes));
    replace_file(page, html::page(path.string(), body));
  }
  return survey;
}

}  // namespace convolt
