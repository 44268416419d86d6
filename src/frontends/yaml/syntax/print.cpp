#include "frontends/yaml/syntax/print.hpp"

#include <algorithm>
#include <cctype>

#include "frontends/yaml/syntax/values.hpp"

namespace convolt::yaml {
namespace {

constexpr std::size_t line_width = 100;

bool consists_of(std::string_view text, std::string_view punctuation) {
  return std::all_of(text.begin(), text.end(), [&](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || punctuation.find(c) != std::string_view::npos;
  });
}

bool is_null_word(const std::string& text) {
  return text == "null" || text == "Null" || text == "NULL";
}

/// Whether every reader takes it for text: YAML 1.1 also reads y and n as flags.
bool is_word(const std::string& text) {
  return text.size() > 1 && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
         consists_of(text, "_-.") && !parse_flag(text) && !is_null_word(text);
}

/// Whether a number, a flag or an expression can go without quotes, also between braces.
bool is_safe(const std::string& text) {
  return !text.empty() && consists_of(text.substr(0, 1), "_.(") && text.back() != ' ' &&
         consists_of(text, "_-.+*/()<>=! ") && !is_null_word(text);
}

std::string quoted(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7F) {
      result += fmt::format("\\x{:02X}", code);
    } else {
      if (c == '"' || c == '\\') result += '\\';
      result += c;
    }
  }
  return result + '"';
}

std::string key_of(const Node& node) { return is_safe(node.key) ? node.key : quoted(node.key); }

std::string scalar(const Node& node) {
  const bool bare =
      node.quoted ? is_word(node.text) : is_safe(node.text) || parse_number(node.text);
  return bare ? node.text : quoted(node.text);
}

std::string one_line(const Node& node) {
  if (node.is_null()) return "null";
  if (node.is_scalar()) return scalar(node);
  std::string text;
  for (const Node& item : node.items) {
    if (!text.empty()) text += ", ";
    text += node.is_map() ? key_of(item) + ": " + one_line(item) : one_line(item);
  }
  return node.is_map() ? "{" + text + "}" : "[" + text + "]";
}

bool holds_layers(const Node& node) {
  return node.key == "layers" || std::any_of(node.items.begin(), node.items.end(), holds_layers);
}

void print_list(const Node& list, const std::string& indent, std::string& out) {
  for (const Node& item : list.items) {
    const bool is_layer = item.is_map() && item.items.size() == 1;
    out += indent + "- ";
    out += is_layer ? key_of(item.items[0]) + ": " + one_line(item.items[0]) : one_line(item);
    out += '\n';
  }
}

void print_map(const Node& map, const std::string& indent, std::string& out) {
  for (const Node& item : map.items) {
    const std::string head = indent + key_of(item) + ":";
    const std::string line = head + " " + one_line(item);
    if (item.items.empty() || (line.size() <= line_width && !holds_layers(item))) {
      out += line + '\n';
    } else {
      out += head + '\n';
      (item.is_map() ? print_map : print_list)(item, indent + "  ", out);
    }
  }
}

}  // namespace

std::string print(const Node& map) {
  std::string out;
  print_map(map, "", out);
  return out;
}

}  // namespace convolt::yaml
