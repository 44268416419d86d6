#include "frontends/yaml/syntax/node.hpp"

#include <utility>

#include "formats/text_encoding.hpp"

namespace convolt::yaml {

Place Place::named(std::string source) {
  return {std::make_shared<const std::string>(std::move(source))};
}

std::string to_string(const Place& place) {
  const std::string source = place.source ? *place.source : "model";
  return place.line > 0 ? fmt::format("{}:{}", source, place.line) : source;
}

Node Node::plain(std::string text) { return {.kind = Kind::scalar, .text = std::move(text)}; }

Node Node::string(std::string text) {
  return {.kind = Kind::scalar, .text = std::move(text), .quoted = true};
}

Node Node::number(double value) { return plain(fmt::format("{}", value)); }

const Node* Node::find(std::string_view name) const {
  if (!is_map()) return nullptr;
  for (const Node& item : items) {
    if (item.key == name) return &item;
  }
  return nullptr;
}

Node* Node::find(std::string_view name) {
  return const_cast<Node*>(std::as_const(*this).find(name));
}

Node& Node::set(std::string name, Node value) {
  kind = Kind::map;
  Node* slot = find(name);
  value.key = std::move(name);
  if (slot == nullptr) return items.emplace_back(std::move(value));
  return *slot = std::move(value);
}

void Node::erase(std::string_view name) {
  std::erase_if(items, [&](const Node& item) { return item.key == name; });
}

Node& Node::locate(const Place& where) {
  if (!place.source) place = where;
  for (Node& item : items) item.locate(where);
  return *this;
}

std::size_t count_values(const Node& node) {
  std::size_t count = 1;
  for (const Node& item : node.items) count += count_values(item);
  return count;
}

std::string describe(const Node& node) {
  if (node.is_null()) return "nothing";
  if (node.is_scalar()) return quote(node.text);
  if (node.items.empty()) return node.is_list() ? "an empty list" : "no keys";
  if (node.is_list()) return fmt::format("a list of {}", node.items.size());
  return "the key " + quote(node.items.front().key);
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

}  // namespace convolt::yaml
