#include "frontends/yaml/compare.hpp"

#include "core/internals.hpp"
#include "frontends/yaml/model_file.hpp"
#include "frontends/yaml/syntax/values.hpp"

namespace convolt {
namespace {

const yaml::Node& value_at(const yaml::Node& map, const std::string& key) {
  static const yaml::Node absent;
  const yaml::Node* found = map.find(key);
  return found != nullptr ? *found : absent;
}

std::string show(const yaml::Node& node) {
  if (node.is_null()) return "not set";
  if (node.is_map() && node.items.size() == 1) return yaml::quote(node.items[0].key);
  return yaml::parse_number(node.text) ? node.text : yaml::describe(node);
}

bool is_same_value(const yaml::Node& a, const yaml::Node& b) {
  if (a.kind != b.kind || !a.items.empty() || !b.items.empty()) return false;
  // Whole numbers are compared as text, since a seed has more digits than a double.
  const bool fraction = (a.text + b.text).find_first_of(".eE") != std::string::npos;
  const std::optional<double> number = yaml::parse_number(a.text);
  return a.text == b.text || (fraction && number && number == yaml::parse_number(b.text));
}

void compare(const yaml::Node& before, const yaml::Node& now, const std::string& path,
             std::vector<std::string>& changes) {
  const auto below = [&](const std::string& step) {
    return path.empty() ? step : path + "." + step;
  };
  if (before.is_map() && now.is_map()) {
    for (const yaml::Node& item : before.items)
      compare(item, value_at(now, item.key), below(item.key), changes);
    for (const yaml::Node& item : now.items) {
      if (before.find(item.key) == nullptr) compare({}, item, below(item.key), changes);
    }
  } else if (before.is_list() && now.is_list() && before.items.size() == now.items.size()) {
    for (std::size_t i = 0; i < now.items.size(); ++i) {
      compare(before.items[i], now.items[i], below(std::to_string(i)), changes);
    }
  } else if (!is_same_value(before, now)) {
    changes.push_back(fmt::format("{} was {}, and is {} now", path, show(before), show(now)));
  }
}

}  // namespace

std::vector<std::string> list_changes(const Model& before, const Model& now) {
  // Through their text, so that it doesn't matter how either was made.
  const auto tree = [](const Model& model) {
    return ModelFile::write(ModelFile::parse(model.to_yaml(), "model", Internals::base(model)));
  };
  std::vector<std::string> changes;
  compare(tree(before), tree(now), "", changes);
  return changes;
}

}  // namespace convolt
