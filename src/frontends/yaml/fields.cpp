#include "frontends/yaml/fields.hpp"

namespace convolt::fields {

void read_fields(const yaml::Node& section, std::string_view owner, const Fields& fields) {
  std::vector<std::string> names;
  for (const Field& field : fields) names.push_back(field.name);
  yaml::expect_keys(section, owner, names);
  for (const Field& field : fields) {
    const yaml::Node* value = section.find(field.name);
    // An override such as "clip_norm=" asks for the default, also where that is in force already.
    if (value != nullptr && !(value->is_null() && value->place.line == 0)) field.read(*value);
  }
}

yaml::Node write_fields(const Fields& fields) {
  yaml::Node section = yaml::Node::map();
  for (const Field& field : fields) {
    yaml::Node value = field.write();
    if (!value.is_null()) section.set(field.name, std::move(value));
  }
  return section;
}

Codec<bool> flag() { return {yaml::as_flag, yaml::Node::flag}; }

Codec<double> number(yaml::Range range) {
  return {[range](const yaml::Node& node) { return yaml::as_number(node, range); },
          yaml::Node::number};
}

Codec<int> integer(yaml::Range range) {
  return {
      [range](const yaml::Node& node) { return static_cast<int>(yaml::as_integer(node, range)); },
      yaml::Node::number};
}

Codec<std::string> text() { return {yaml::as_text, yaml::Node::string}; }

std::pair<double, double> read_pair(const yaml::Node& node, yaml::Range range,
                                    std::string_view expected, bool (*fit)(double, double)) {
  const std::vector<yaml::Node> items = yaml::as_list(node);
  if (items.size() != 2) yaml::fail_expecting(node, expected);
  const std::pair pair{yaml::as_number(items[0], range), yaml::as_number(items[1], range)};
  if (!fit(pair.first, pair.second)) yaml::fail_expecting(node, expected);
  return pair;
}

}  // namespace convolt::fields
