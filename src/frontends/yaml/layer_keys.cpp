#include "frontends/yaml/layer_keys.hpp"

#include "frontends/yaml/syntax/values.hpp"

namespace convolt {
namespace {

constexpr std::size_t most_axes = 3;

Ints read_axes(const yaml::Node& node, const yaml::Range& range) {
  const std::vector<yaml::Node> items = yaml::as_list(node);
  if (items.empty() || items.size() > most_axes) {
    yaml::fail_expecting(node, "one whole number, or one for each spatial axis");
  }
  Ints values;
  for (const yaml::Node& item : items) values.push_back(yaml::as_integer(item, range));
  return values;
}

Ints read_list(const yaml::Node& node, const yaml::Range& range) {
  Ints values;
  for (const yaml::Node& item : yaml::as_list(node))
    values.push_back(yaml::as_integer(item, range));
  if (values.empty()) yaml::fail_expecting(node, "a list of whole numbers");
  return values;
}

KeyValue read_padding(const yaml::Node& node, const yaml::Range& range) {
  constexpr std::string_view forms =
      "'same', a whole number, one for each spatial axis, or a [before, after] pair for each";
  if (node.text == "same") return node.text;
  if (yaml::parse_number(node.text)) return read_axes(node, range);
  if (!node.is_list() || node.items.empty() || node.items.size() > most_axes) {
    yaml::fail_expecting(node, forms);
  }
  if (node.items.size() == 1 && !node.items[0].is_list()) return read_axes(node, range);
  Ints sides;
  for (const yaml::Node& axis : yaml::as_list(node)) {
    if (axis.is_list() && axis.items.size() != 2) yaml::fail_expecting(axis, forms);
    const Ints pair = read_axes(axis, range);
    sides.insert(sides.end(), {pair.front(), pair.back()});
  }
  return sides;
}

KeyValue read_key(const Key& key, const yaml::Node& node) {
  const yaml::Range range{key.min, key.max};
  switch (key.kind) {
    case KeyKind::flag: return yaml::as_flag(node);
    case KeyKind::integer: return yaml::as_integer(node, range);
    case KeyKind::number: return yaml::as_number(node, range);
    case KeyKind::choice: return key.choices[yaml::as_choice(node, key.choices)];
    case KeyKind::axes: return read_axes(node, range);
    case KeyKind::list: return read_list(node, range);
    case KeyKind::padding: return read_padding(node, range);
  }
  fail(ErrorCode::internal, "the key '{}' is of no known kind", key.name);
}

bool takes_numbers_only(const Key& key) {
  return key.kind == KeyKind::integer || key.kind == KeyKind::number || key.kind == KeyKind::axes ||
         key.kind == KeyKind::list;
}

}  // namespace

Keys read_layer_keys(const LayerDef& def, const yaml::Node& keys, Variables& variables) {
  Keys values;
  for (const Key& key : def.keys) {
    if (const yaml::Node* given = keys.find(key.name)) {
      const yaml::Node value = variables.fill_in(*given);
      if (takes_numbers_only(key)) variables.refuse_misspellings(value);
      values.set(key.name, read_key(key, value));
    } else if (key.fallback) {
      values.set(key.name, *key.fallback);
    } else if (!key.optional) {
      yaml::fail_at(keys.place, "{} needs the key '{}'", def.name, key.name);
    }
  }
  return values;
}

}  // namespace convolt
