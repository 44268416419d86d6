#include "tasks/classify/contact_sheet.hpp"

#include <fmt/core.h>

#include <algorithm>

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
                     const ReadExample& read) {
  const std::size_t shown = std::min(most, places.size());
  std::string figures;
  for (std::size_t i = 0; i < shown; ++i) {
    const DataSurvey::Place place = places[i * places.size() / shown];
    const std::string name = name_at(survey, place);
    figures += fmt::format(
        "<figure "
        "title=\"{}\">{}<figcaption><span>{}</span><small>{}</small></figcaption></figure>\n",
        escape(name), thumbnail(read(place), name),
        escape(std::filesystem::path(name).filename().native()), survey.splits[place.split].name);
  }
  return "<div class=gallery>\n" + figures + "</div>\n";
}

std::string class_sheets(const DataSurvey& survey, const ReadExample& read) {
  const bool has_labels = example_at(survey, {}).label >= 0;
  std::vector<Places> by_class(has_labels ? survey.classes.size() : 1);
  for (int split = 0; split < std::ssize(survey.splits); ++split) {
    for (std::int64_t i = 0; i < std::ssize(survey.splits[split].examples); ++i) {
      by_class[std::max(example_at(survey, {split, i}).label, 0)].push_back({split, i});
    }
  }
  const std::size_t classes = std::min(by_class.size(), most_pictures);
  const std::size_t each = std::min(most_of_a_class, most_pictures / classes);
  std::string sheets;
  if (classes < by_class.size()) sheets = note(fmt::format("The first {} classes.", classes));
  for (std::size_t label = 0; label < classes; ++label) {
    if (has_labels) sheets += fmt::format("<h3>{}</h3>\n", escape(survey.classes[label]));
    sheets += pictures(survey, by_class[label], each, read);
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

std::string contact_sheet(const DataSurvey& survey, const ReadExample& read) {
  std::string body = "<div class=facts>\n";
  for (const DataSurvey::Part& split : survey.splits) {
    body += fact(count(std::ssize(split.examples)), split.name);
  }
  body += fact(count(std::ssize(survey.classes)), "classes") +
          fact(count(std::ssize(survey.duplicates)), "groups of duplicates") + "</div>\n" +
          lines(survey.notes);
  if (!survey.splits[0].class_counts.empty()) body += section("Classes", class_table(survey));
  if (const Shape shape = read({}).shape(); are_images(shape)) {
    body += section(fmt::format("As the network sees them, at {}×{}", shape[3], shape[2]),
                    class_sheets(survey, read));
  }
  if (!survey.duplicates.empty()) body += section("Duplicates", lines(duplicate_lines(survey)));
  if (!survey.unreadable.empty()) body += section("Unreadable files", lines(survey.unreadable));
  return body;
}

}  // namespace convolt::html
