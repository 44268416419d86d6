#include "formats/list_label.hpp"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <initializer_list>

#include "formats/accents.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

}  // namespace

std::string read_label(std::string_view cell) {
  std::string number = lower_case(cell);
  std::replace(number.begin(), number.end(), ',', '.');
  const char* const last = number.data() + number.size();
  double value = 0;
  const auto [end, error] = std::from_chars(number.data(), last, value);
  const bool whole =
      error == std::errc() && end == last && std::abs(value) < 1e9 && value == std::floor(value);
  // Three zeros may be thousands.
  if (whole && (number.ends_with(".0") || number.ends_with(".00") ||
                number.find("e+") != std::string::npos)) {
    return std::to_string(static_cast<int>(value));
  }
  std::string label = composed(cell);
  // It looks like a space, so it must not make another class.
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (std::size_t at = 0; (at = label.find(no_break_space, at)) != std::string::npos;) {
    label.replace(at, no_break_space.size(), 1, ' ');
  }
  return label;
}

std::vector<std::string> split_tags(std::string_view cell, std::string_view marks) {
  const bool is_list = cell.starts_with('[') && cell.ends_with(']');
  if (is_list) cell = cell.substr(1, cell.size() - 2);
  std::vector<std::string> tags;
  while (!cell.empty()) {
    const std::size_t end = std::min(cell.find_first_of(marks), cell.size());
    std::string_view tag = trimmed(cell.substr(0, end));
    if (is_list && tag.size() > 1 && (tag[0] == '\'' || tag[0] == '"') && tag.ends_with(tag[0]))
      tag = tag.substr(1, tag.size() - 2);
    if (!tag.empty()) tags.push_back(read_label(tag));
    cell.remove_prefix(std::min(end + 1, cell.size()));
  }
  return tags;
}

std::optional<double> read_number(std::string_view cell) {
  constexpr std::string_view minus_sign = "\xE2\x88\x92";
  std::string number(cell.starts_with('+') ? cell.substr(1) : cell);
  if (number.starts_with(minus_sign)) number.replace(0, minus_sign.size(), 1, '-');
  std::replace(number.begin(), number.end(), ',', '.');
  const char* const last = number.data() + number.size();
  double value = 0;
  const auto [end, error] = std::from_chars(number.data(), last, value);
  if (error != std::errc() || end != last || !(std::abs(value) <= FLT_MAX)) return std::nullopt;
  return value;
}

std::optional<double> read_number_or_flag(std::string_view cell) {
  const std::string word = lower_case(cell);
  if (word == "true" || word == "yes") return 1;
  if (word == "false" || word == "no") return 0;
  return read_number(cell);
}

bool is_whole_number(std::string_view label) {
  if (label.starts_with('-')) label.remove_prefix(1);
  return !label.empty() && label.size() < 10 &&
         label.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_formula_error(std::string_view cell) {
  return is_among(cell, {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"});
}

bool is_missing_number(std::string_view cell) {
  return is_among(lower_case(cell),
                  {"nan", "na", "n/a", "<na>", "null", "inf", "-inf", "infinity"});
}

}  // namespace convolt
