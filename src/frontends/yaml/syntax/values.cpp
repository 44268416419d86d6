#include "frontends/yaml/syntax/values.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/text.hpp"
#include "formats/text_encoding.hpp"

namespace convolt::yaml {
namespace {

template <class T>
std::optional<T> parse_whole_text(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool contains(const Range& range, double value) {
  return (range.above_min ? value > range.min : value >= range.min) && value <= range.max;
}

/// Leaves out a bound that is only there to keep the arithmetic safe, unless `value` broke it.
std::string describe(std::string_view noun, const Range& range, double value) {
  constexpr double large = 1e9;
  const bool has_min = range.min > -large || value < range.min;
  const bool has_max = range.max < large || value > range.max;
  if (has_min && has_max && !range.above_min) {
    return fmt::format("{} from {} to {}", noun, range.min, range.max);
  }
  std::string text(noun);
  if (has_min) text += fmt::format(" {} {}", range.above_min ? "above" : "of at least", range.min);
  if (has_max) text += fmt::format(" {} at most {}", has_min ? "and" : "of", range.max);
  return text;
}

std::string comma_hint(std::string text) {
  const std::size_t comma = text.find(',');
  if (comma == std::string::npos) return "";
  text[comma] = '.';
  if (!parse_number(text)) return "; a list needs brackets: [a, b]";
  return "; write a decimal point for the comma, or brackets around a list";
}

}  // namespace

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::optional<double> parse_number(std::string_view text) {
  const std::optional<double> value = parse_whole_text<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

void fail_expecting(const Node& node, std::string_view expected) {
  fail_at(node.place, "{} must be {}, but found {}{}", quote(node.key), expected, describe(node),
          comma_hint(node.text));
}

bool as_flag(const Node& node) {
  const std::optional<bool> value = parse_flag(node.text);
  if (!value) fail_expecting(node, "true or false");
  return *value;
}

double as_number(const Node& node, const Range& range) {
  const double value = parse_number(node.text).value_or(std::nan(""));
  if (!contains(range, value)) fail_expecting(node, describe("a number", range, value));
  return value;
}

std::int64_t as_integer(const Node& node, const Range& range) {
  const double value = parse_number(node.text).value_or(std::nan(""));
  if (!contains(range, value) || value != std::floor(value) || std::abs(value) > 0x1p53) {
    fail_expecting(node, describe("a whole number", range, value));
  }
  return static_cast<std::int64_t>(value);
}

std::uint64_t as_unsigned(const Node& node) {
  const std::optional<std::uint64_t> value = parse_whole_text<std::uint64_t>(node.text);
  if (!value) fail_expecting(node, "a whole number from 0 to 2^64 - 1");
  return *value;
}

const std::string& as_text(const Node& node) {
  if (node.text.empty()) {
    fail_expecting(node, node.is_null() ? "a name (put null or ~ in quotes)" : "a name");
  }
  return node.text;
}

std::size_t as_choice(const Node& node, const std::vector<std::string>& choices) {
  if (!node.is_scalar()) fail_expecting(node, "one of " + list_names(choices));
  const auto found = std::find(choices.begin(), choices.end(), node.text);
  if (found == choices.end()) {
    fail_at(node.place, "{} can't be {}; {}", quote(node.key), quote(node.text),
            suggest(node.text, choices));
  }
  return found - choices.begin();
}

std::vector<Node> as_list(const Node& node) {
  std::vector<Node> items = node.is_list() ? node.items : std::vector{node};
  for (Node& item : items) item.key = node.key;
  return items;
}

void expect_keys(const Node& node, std::string_view owner, const std::vector<std::string>& known) {
  if (!node.is_map() && !node.is_null()) {
    fail_at(node.place, "{} takes keys with values, as in {{{}: ...}}, but found {}", owner,
            known.front(), describe(node));
  }
  for (const Node& item : node.items) {
    if (std::find(known.begin(), known.end(), item.key) != known.end()) continue;
    const bool unspaced = item.is_null() && item.key.find_first_of(":=") != std::string::npos;
    fail_at(item.place, "{} has no key {}; {}", owner, quote(item.key),
            unspaced ? "write a colon and a space before a value" : suggest(item.key, known));
  }
}

}  // namespace convolt::yaml
