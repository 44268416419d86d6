#include "tasks/survey/contact_sheet.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "report/html.hpp"
#include "report/thumbnail.hpp"

namespace convolt::html {
namespace {

using Places = std::vector<DataSurvey::Place>;

constexpr std::size_t most_pictures = 1600;
constexpr std::size_t most_of_a_class = 16;
constexpr std::size_t most_lines = 50;

const DataSurvey::Example& example_at(const DataSurvey& survey, DataSurvey::Place place) {
  return survey.splits[place.split].examples[place.example];
}

std::string name_at(const DataSurvey& survey, DataSurvey::Place place) {
  const std::filesystem::path& file = example_at(survey, place).file;
  return file.empty() ? fmt::format("row {}", place.example) : file.string();
}

/// An example's numbers, if it has any, and a separator.
std::string answer_at(const DataSurvey& survey, DataSurvey::Place place) {
  std::vector<std::string> texts;
  for (const float value : example_at(survey, place).values)
    texts.push_back(fmt::format("{}", value));
  return texts.empty() ? "" : list_names(texts, 4) + "; ";
}

std::string class_table(const DataSurvey& survey) {
  Row heading{"", "class"};
  for (const DataSurvey::Part& split : survey.splits) heading.push_back(split.name);
  std::vector<Row> rows;
  for (std::size_t label = 0; label < survey.splits[0].class_counts.size(); ++label) {
    Row& row = rows.emplace_back(Row{std::to_string(label), escape(survey.classes[label])});
    for (const DataSurvey::Part& split : survey.splits)
      row.push_back(count(split.class_counts[label]));
  }
  return table("><>>>", heading, rows);
}

/// At most `most` of the places, evenly spaced.
std::string pictures(const DataSurvey& survey, const Places& places, std::size_t most,
                     const ShowExample& show) {
  const std::size_t shown = std::min(most, places.size());
  std::string figures;
  for (std::size_t i = 0; i < shown; ++i) {
    const DataSurvey::Place place = places[i * places.size() / shown];
    const std::string name = name_at(survey, place);
    figures += fmt::format(
        "<figure "
        "title=\"{}\">{}<figcaption><span>{}</span><small>{}</small></figcaption></figure>\n",
        escape(name), show(place, name), escape(std::filesystem::path(name).filename().native()),
        escape(answer_at(survey, place)) + survey.splits[place.split].name);
  }
  return "<div class=gallery>\n" + figures + "</div>\n";
}

std::string class_sheets(const DataSurvey& survey, const ShowExample& show) {
  const bool has_labels = !survey.classes.empty() &&
                          (example_at(survey, {}).label >= 0 || example_at(survey, {}).labels);
  std::vector<Places> by_class(has_labels ? survey.classes.size() : 1);
  for (int split = 0; split < std::ssize(survey.splits); ++split) {
    for (std::int64_t i = 0; i < std::ssize(survey.splits[split].examples); ++i) {
      const DataSurvey::Example& example = example_at(survey, {split, i});
      for (const int label :
           has_labels&& example.labels ? *example.labels : std::vector{std::max(example.label, 0)})
        by_class[label].push_back({split, i});
    }
  }
  const std::size_t classes = std::min(by_class.size(), most_pictures);
  const std::size_t each =
      std::min((has_labels ? 1 : 2) * most_of_a_class, most_pictures / classes);
  std::string sheets;
  if (classes < by_class.size()) sheets = note(fmt::format("The first {} classes.", classes));
  for (std::size_t label = 0; label < classes; ++label) {
    if (has_labels) sheets += fmt::format("<h3>{}</h3>\n", escape(survey.classes[label]));
    sheets += pictures(survey, by_class[label], each, show);
  }
  return sheets;
}

std::string lines(std::vector<std::string> texts) {
  std::string result;
  const std::size_t all = texts.size();
  texts.resize(std::min(all, most_lines));
  for (const std::string& text : texts) result += note(escape_lines(text));
  return all > most_lines ? result + note(fmt::format("And {} more.", all - most_lines)) : result;
}

std::vector<std::string> duplicate_lines(const DataSurvey& survey) {
  constexpr std::size_t most_names = 6;
  std::vector<std::string> texts;
  for (const Places& group : survey.duplicates) {
    std::string& text = texts.emplace_back();
    for (std::size_t i = 0; i < std::min(group.size(), most_names); ++i) {
      text += fmt::format("{}{} ({})", i > 0 ? " = " : "", name_at(survey, group[i]),
                          survey.splits[group[i].split].name);
    }
    if (group.size() > most_names) text += fmt::format(", and {} more", group.size() - most_names);
  }
  return texts;
}

}  // namespace

std::string contact_sheet(const DataSurvey& survey, const Shape& inputs, const ShowExample& show,
                          const std::string& legend) {
  std::string body = "<div class=facts>\n";
  for (const DataSurvey::Part& split : survey.splits) {
    body += fact(count(std::ssize(split.examples)), split.name);
  }
  body += fact(count(std::ssize(survey.classes)), "classes") +
          fact(count(std::ssize(survey.duplicates)), "groups of duplicates") + "</div>\n" +
          lines(survey.notes);
  if (!survey.splits[0].class_counts.empty()) body += section("Classes", class_table(survey));
  if (are_images(inputs)) {
    const std::string heading =
        legend.empty() ? fmt::format("As the network sees them, at {}×{}", inputs[3], inputs[2])
                       : "Examples";
    body += section(heading, legend + class_sheets(survey, show));
  }
  if (!survey.duplicates.empty()) body += section("Duplicates", lines(duplicate_lines(survey)));
  if (!survey.unreadable.empty()) body += section("Unreadable files", lines(survey.unreadable));
  return body;
}

}  // namespace convolt::html
