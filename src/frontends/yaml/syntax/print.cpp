#include "frontends/yaml/syntax/print.hpp"

#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <cctype>

#include "formats/text_encoding.hpp"
#include "frontends/yaml/syntax/values.hpp"

namespace convolt::yaml {
namespace {

constexpr std::size_t line_width = 100;
constexpr std::size_t indent_width = 2;

bool is_printable_ascii(unsigned char c) { return c >= ' ' && c <= '~'; }

/// Whether no reader takes it for a number, a date or a flag, as YAML 1.1 does with y and n.
bool is_word(const std::string& text) {
  const auto is_part = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  return text.size() > 1 && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
         std::ranges::all_of(text, is_part) && !parse_flag(text);
}

/// The emitter quotes what YAML's syntax forbids, but not text that looks like another type.
void emit_scalar(YAML::Emitter& out, const std::string& text, bool is_text) {
  if (!std::ranges::all_of(text, is_printable_ascii) || (is_text && !is_word(text))) {
    out << YAML::DoubleQuoted;
  }
  // Otherwise the emitter leaves DEL as it is, which stricter readers refuse.
  if (text.find('\x7F') != std::string::npos) out << YAML::EscapeNonAscii;
  out << as_utf8(text);
}

void emit_flow(YAML::Emitter& out, const Node& node) {
  if (node.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else if (node.is_scalar()) {
    emit_scalar(out, node.text, node.quoted);
  } else {
    out << YAML::Flow << (node.is_map() ? YAML::BeginMap : YAML::BeginSeq);
    for (const Node& item : node.items) {
      if (node.is_map()) emit_scalar(out, item.key, false);
      emit_flow(out, item);
    }
    out << (node.is_map() ? YAML::EndMap : YAML::EndSeq);
  }
}

bool holds_layers(const Node& node) {
  return node.key == "layers" || std::ranges::any_of(node.items, holds_layers);
}

bool fits_a_line(const Node& entry, std::size_t indent) {
  YAML::Emitter line;
  line << YAML::BeginMap;
  emit_scalar(line, entry.key, false);
  emit_flow(line, entry);
  return indent + line.size() <= line_width;
}

void emit_block_list(YAML::Emitter& out, const Node& list) {
  out << YAML::BeginSeq;
  for (const Node& item : list.items) {
    const bool is_layer = item.is_map() && item.items.size() == 1;
    if (is_layer) {
      out << YAML::BeginMap;
      emit_scalar(out, item.items[0].key, false);
      emit_flow(out, item.items[0]);
      out << YAML::EndMap;
    } else {
      emit_flow(out, item);
    }
  }
  out << YAML::EndSeq;
}

void emit_block_map(YAML::Emitter& out, const Node& map, std::size_t indent) {
  out << YAML::BeginMap;
  for (const Node& item : map.items) {
    emit_scalar(out, item.key, false);
    if (item.items.empty() || (!holds_layers(item) && fits_a_line(item, indent))) {
      emit_flow(out, item);
    } else if (item.is_map()) {
      emit_block_map(out, item, indent + indent_width);
    } else {
      emit_block_list(out, item);
    }
  }
  out << YAML::EndMap;
}

}  // namespace

std::string print(const Node& map) {
  YAML::Emitter out;
  out.SetIndent(indent_width);
  emit_block_map(out, map, 0);
  return std::string(out.c_str(), out.size()) + '\n';
}

}  // namespace convolt::yaml
