#include "data/class_names.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "convolt/dataset.hpp"
#include "data/class_order.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool starts_with_hash(const TextLine& line) { return line.text.starts_with('#'); }

bool is_comment(const TextLine& line) {
  const std::size_t end = line.text.find_first_not_of('#');
  return end > 0 && end < line.text.size() && trimmed(line.text.substr(end, 1)).empty();
}

bool is_heading(const TextLine& line) {
  constexpr std::array headings{"class", "classes", "class_name", "class_names", "class name",
                                "name",  "names",   "label",      "labels"};
  return std::ranges::count(headings, lower_case(line.text)) > 0;
}

/// A line too many would shift every name after it, so one that may be no name is refused.
std::vector<std::string> parse_names(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  std::vector<TextLine> lines = lines_of(text);
  const bool has_comments = std::erase_if(lines, is_comment) > 0;
  const bool all_have_hashes = std::ranges::all_of(lines, starts_with_hash);
  std::vector<std::string> names;
  for (const TextLine& line : lines) {
    const bool is_symbol = line.text == "#" && !has_comments;
    if ((starts_with_hash(line) && !is_symbol && !all_have_hashes) ||
        (names.empty() && is_heading(line))) {
      reject(
          "line {}: '{}' could be a class or a {}; put a class in double quotes, or start the "
          "line with '# '",
          line.number, printable(line.text), starts_with_hash(line) ? "comment" : "heading");
    }
    const bool is_quoted =
        line.text.size() > 2 && line.text.starts_with('"') && line.text.ends_with('"');
    names.emplace_back(is_quoted ? line.text.substr(1, line.text.size() - 2) : line.text);
  }
  return names;
}

}  // namespace

std::vector<std::string> read_class_names(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return {};
  std::vector<std::string> names = parse_file(file, parse_names);
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      reject_path(file, "the class '{}' is named twice", printable(name));
  }
  return names;
}

std::vector<std::string> load_class_names(const fs::path& file) {
  std::vector<std::string> names = parse_file(file, parse_names);
  if (names.empty()) reject_path(file, "expected the name of a class on each line, but found none");
  return made_unique(std::move(names));
}

}  // namespace convolt
