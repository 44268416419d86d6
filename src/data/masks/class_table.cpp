#include "data/masks/class_table.hpp"

#include <algorithm>
#include <charconv>

#include "data/class_names.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/list_label.hpp"

namespace convolt {
namespace {

/// The parts of a line between separators of any usual kind.
std::vector<std::string_view> table_words(std::string_view line) {
  std::vector<std::string_view> words;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(" \t,;:()[]\""), line.size());
    if (end > 0) words.push_back(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return words;
}

bool is_level(std::string_view word) {
  return is_whole_number(word) && word[0] != '-' && std::stoi(std::string(word)) < 256;
}

/// False if the line has no colour.
bool add_table_line(std::string_view line, ClassTable& table) {
  std::vector<std::string_view> words = table_words(line);
  std::optional<std::uint32_t> colour;
  // From the end, since a class's number may come before its colour.
  for (auto end = words.end(); end != words.begin() && !colour; --end) {
    auto first = end - 1;
    colour = colour_named(*first);
    if (!colour && end - words.begin() >= 3 && std::all_of(end - 3, end, is_level)) {
      colour = 0;
      first = end - 3;
      for (auto word = first; word != end; ++word)
        colour = colour.value_or(0) << 8 | std::stoi(std::string(*word));
    }
    if (!colour) continue;
    words.erase(first, end);
    break;
  }
  if (!colour) return false;
  if (words.size() > 1 && is_whole_number(words[0])) words.erase(words.begin());
  std::string name;
  for (const std::string_view word : words) name.append(name.empty() ? "" : " ").append(word);
  if (std::ranges::count(table.colours, *colour) > 0)
    reject("the colour {} is listed twice", colour_name(*colour));
  if (std::ranges::count(table.names, name) > 0)
    reject("the class '{}' is named twice", printable(name));
  table.names.push_back(name.empty() ? colour_name(*colour) : read_label(name));
  table.colours.push_back(*colour);
  return true;
}

}  // namespace

ClassTable parse_colour_table(std::string_view bytes) {
  constexpr std::size_t most_colours = 4096;
  const std::string decoded = decode_text(bytes);
  ClassTable table;
  for (const auto& [number, line] : lines_of(decoded)) {
    if (table_words(line).empty() || line.starts_with("# ")) continue;
    // What comes before the first colour is a heading.
    if (!add_table_line(line, table) && !table.names.empty()) {
      reject("line {} has no colour; expected a name with red, green and blue from 0 to 255",
             number);
    }
    if (table.names.size() > most_colours) reject("it has more than {} colours", most_colours);
  }
  return table;
}

ClassTable find_class_table(const Folder& folder) {
  for (const char* name :
       {"class_dict.csv", "label_class_dict.csv", "labelmap.txt", "label_colors.txt", "colors.txt",
        "colors.csv", "colours.txt", "colours.csv", "classes.csv", "classes.txt"}) {
    const std::filesystem::path file = folder.file_named(name);
    if (file.empty()) continue;
    ClassTable table = parse_file(file, parse_colour_table);
    table.file = file;
    if (!table.names.empty()) return table;
  }
  const std::filesystem::path file = folder.file_named("classes.txt");
  return {file, read_class_names(file)};
}

std::string colour_name(std::uint32_t colour) { return fmt::format("#{:06x}", colour); }

std::optional<std::uint32_t> colour_named(std::string_view name) {
  std::uint32_t colour = 0;
  if (name.size() != 7 || name[0] != '#' ||
      std::from_chars(name.begin() + 1, name.end(), colour, 16).ptr != name.end())
    return std::nullopt;
  return colour;
}

}  // namespace convolt
