#include "data/class_names.hpp"

#include <set>

#include "convolt/dataset.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> read_lines(const fs::path& file) {
  const std::string text = parse_file(file, decode_text);
  std::vector<std::string> lines;
  for (std::string_view rest = trimmed(text); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    lines.emplace_back(trimmed(line));
    rest = trimmed(rest.substr(line.size()));
  }
  return lines;
}

}  // namespace

std::vector<std::string> read_class_names(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return {};
  std::vector<std::string> names = read_lines(file);
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      reject_path(file, "the class '{}' is named twice", printable(name));
  }
  return names;
}

std::vector<std::string> load_class_names(const fs::path& file) {
  std::vector<std::string> names = read_lines(file);
  if (names.empty()) reject_path(file, "expected the name of a class on each line, but found none");
  std::set<std::string> seen;
  for (std::size_t label = 0; label < names.size(); ++label) {
    while (!seen.insert(names[label]).second) names[label] += fmt::format(" ({})", label);
  }
  return names;
}

}  // namespace convolt
