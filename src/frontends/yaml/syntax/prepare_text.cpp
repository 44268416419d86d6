#include "frontends/yaml/syntax/prepare_text.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "frontends/yaml/limits.hpp"

namespace convolt::yaml {
namespace {

/// Between brackets, the scanner queues every token before the parser sees the first.
void bound_tokens(const std::string& text, const Place& place) {
  constexpr std::string_view marks = "[]{},:?&*!\"'";
  const auto is_mark = [&](char c) { return marks.find(c) != std::string_view::npos; };
  const std::size_t count = std::count_if(text.begin(), text.end(), is_mark);
  if (count > model_limits::punctuation) {
    fail_at(place, "the file has more punctuation marks than the limit of {}",
            model_limits::punctuation);
  }
}

void check_line_starts(const std::string& text, Place place, bool is_json) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); place.line += place.line > 0 ? 1 : 0) {
    const std::size_t indent = line.find_first_not_of(" \t");
    if (indent == std::string::npos || line[indent] == '#') continue;
    const std::string_view rest = std::string_view(line).substr(indent);
    if (rest.starts_with("\xC2\xA0")) {
      fail_at(place, "this line is indented with a no-break space; indent with plain spaces");
    }
    const std::string_view plain = rest.substr(0, rest.find_first_of("\"'#"));
    for (const char* beside_a_mark : {":\xC2\xA0", "\xC2\xA0:", "-\xC2\xA0"}) {
      if (plain.find(beside_a_mark) == std::string_view::npos) continue;
      fail_at(place, "this line has a no-break space beside a ':' or a '-'; use a plain space");
    }
    if (!is_json && line.find('\t') < indent) {
      fail_at(place, "this line is indented with a tab, which YAML forbids; indent with spaces");
    }
    if (rest.starts_with("```")) fail_at(place, "this line is a Markdown fence; remove it");
    if (rest.starts_with("//")) fail_at(place, "a comment starts with '#', not with '//'");
  }
}

/// The number in a "\uXXXX" at the start of `text`, else 0.
unsigned escaped_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  unsigned unit = 0;
  const char* end = text.data() + 6;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? unit : 0;
}

/// JSON escapes a character beyond U+FFFF as two UTF-16 units, and YAML as one number.
std::string join_surrogates(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const unsigned high = escaped_unit(text) - 0xD800;
    const unsigned low = high < 0x400 ? escaped_unit(text.substr(6)) - 0xDC00 : 0x400;
    const bool is_pair = low < 0x400;
    const std::string_view part = text.substr(0, is_pair ? 12 : text[0] == '\\' ? 2 : 1);
    result += is_pair ? fmt::format("\\U{:08X}", 0x10000 + (high << 10 | low)) : std::string(part);
    text.remove_prefix(part.size());
  }
  return result;
}

}  // namespace

std::string prepare_text(const std::string& text, const Place& start) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  const bool is_json = first != std::string::npos && text[first] == '{';
  bound_tokens(text, start);
  check_line_starts(text, start, is_json);
  return is_json ? join_surrogates(text) : text;
}

}  // namespace convolt::yaml
