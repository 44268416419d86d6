// Labels that would train as classes without complaint, although they may be something else.

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/list_label.hpp"
#include "formats/list_table.hpp"

namespace convolt {
namespace {

using LabelledRows = std::vector<ImageList::Row>;

/// "cat;dog" could be one class or two labels. With commas or spaces, which many names have, that
/// goes only under the heading "tags", or if each part is also the whole label of some row.
void refuse_likely_tags(const LabelledRows& rows, std::string_view heading) {
  std::set<std::string_view> labels;
  for (const ImageList::Row& row : rows) labels.insert(row.label);
  const bool is_headed_tags = lower_case(heading) == "tags";
  const auto is_label = [&](const std::string& part) { return labels.contains(part); };
  for (const ImageList::Row& row : rows) {
    const std::string_view marks =
        row.label.find_first_of(tag_marks) == std::string::npos ? " " : tag_marks;
    if (row.label.find_first_of(marks) == std::string::npos) continue;
    const std::vector<std::string> parts = split_tags(row.label, marks);
    if (parts.size() < 2) continue;
    if (is_headed_tags || row.label.starts_with('[') ||
        row.label.find_first_of(";|") != std::string::npos ||
        std::ranges::all_of(parts, is_label)) {
      reject(
          "line {} has '{}', which could be one class or {} labels; add --task classify or "
          "--task multilabel",
          row.line, printable(row.label), parts.size());
    }
  }
}

void refuse_a_row_for_each_tag(const LabelledRows& rows) {
  std::map<std::string_view, const ImageList::Row*> by_path;
  for (const ImageList::Row& row : rows) {
    const ImageList::Row& first = *by_path.try_emplace(row.path, &row).first->second;
    if (first.label == row.label) continue;
    reject(
        "lines {} and {} give '{}' different labels; add --task multilabel if it has both, or "
        "--task classify",
        first.line, row.line, printable(row.path));
  }
}

void refuse_amounts(const LabelledRows& rows) {
  for (const std::string_view sign : {"%", "$", "€", "£", "¥"}) {
    const auto is_amount = [&](const ImageList::Row& row) {
      std::string number = row.label;
      const std::size_t place = number.find(sign);
      return place != std::string::npos && read_number(trimmed(number.erase(place, sign.size())));
    };
    if (!std::ranges::all_of(rows, is_amount)) continue;
    reject(
        "the labels are numbers with a '{}', such as '{}'; remove that sign and add --task "
        "regress to predict them as numbers, or add --task classify",
        sign, printable(rows[0].label));
  }
}

}  // namespace

void refuse_doubtful_labels(const LabelledRows& rows, const std::vector<std::string>& classes,
                            std::string_view heading) {
  const std::set<std::string_view> known(classes.begin(), classes.end());
  if (std::ranges::all_of(rows, [&](const auto& row) { return known.contains(row.label); })) return;
  refuse_likely_tags(rows, heading);
  refuse_a_row_for_each_tag(rows);
  refuse_amounts(rows);
}

}  // namespace convolt
