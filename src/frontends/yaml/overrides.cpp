#include "frontends/yaml/overrides.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/parse.hpp"

namespace convolt {
namespace {

using yaml::fail_at;
using yaml::quote;

/// Takes `step` and its dot off the front of `path`, if it is there.
bool consume(std::string_view& path, std::string_view step) {
  if (!path.starts_with(step) || (path.size() > step.size() && path[step.size()] != '.')) {
    return false;
  }
  path.remove_prefix(std::min(path.size(), step.size() + 1));
  return true;
}

std::string first_step(std::string_view path) {
  return std::string(path.substr(0, path.find('.')));
}

std::string name_of_layer(const yaml::Node& item) {
  const yaml::Node* name = item.items.size() == 1 ? item.items[0].find("name") : nullptr;
  return name != nullptr ? name->text : "";
}

/// A name may have dots in it, so the longest one that fits wins.
std::size_t find_item(const yaml::Node& list, std::string_view& path, const yaml::Place& place) {
  std::vector<std::string> known;
  std::size_t best = list.items.size();
  std::string_view best_rest = path;
  for (std::size_t i = 0; i < list.items.size(); ++i) {
    for (const std::string& step : {name_of_layer(list.items[i]), std::to_string(i)}) {
      if (step.empty()) continue;
      known.push_back(step);
      if (std::string_view rest = path; consume(rest, step) && rest.size() < best_rest.size()) {
        best = i;
        best_rest = rest;
      }
    }
  }
  if (best == list.items.size()) {
    fail_at(place, "{} has no entry {}; {}", quote(list.key), quote(first_step(path)),
            suggest(first_step(path), known));
  }
  path = best_rest;
  return best;
}

/// The keys of `- conv: {...}`, or new ones for `- relu`. The path may name the type, or skip it.
yaml::Node& keys_of_layer(yaml::Node& item, std::string_view& path) {
  if (item.is_scalar()) {
    yaml::Node entry{.place = item.place};
    entry.set(item.text, {.place = item.place});
    item = std::move(entry);
  }
  if (item.items.size() != 1) return item;
  if (first_step(path) != path) consume(path, item.items[0].key);
  return item.items[0];
}

void assign(yaml::Node& node, std::string_view path, const yaml::Node& value);

void assign_in_list(yaml::Node& list, std::string_view path, const yaml::Node& value) {
  const std::size_t index = find_item(list, path, value.place);
  yaml::Node& item = list.items[index];
  if (!path.empty()) {
    yaml::Node& target = list.key == "layers" ? keys_of_layer(item, path) : item;
    assign(target, path, value);
  } else if (value.is_null()) {
    list.items.erase(list.items.begin() + static_cast<std::ptrdiff_t>(index));
  } else {
    item = value;
  }
}

void assign(yaml::Node& node, std::string_view path, const yaml::Node& value) {
  if (node.is_list()) return assign_in_list(node, path, value);
  const std::string step = first_step(path);
  if (node.is_scalar()) {
    fail_at(value.place, "{} is one value, and has no {} in it", quote(node.key), quote(step));
  }
  consume(path, step);
  yaml::Node* child = node.find(step);
  if (!path.empty()) {
    assign(child != nullptr ? *child : node.set(step, {.place = value.place}), path, value);
  } else if (value.is_null() && child != nullptr) {
    node.erase(step);
  } else {
    node.set(step, value);
  }
}

}  // namespace

void apply_override(yaml::Node& root, const std::string& assignment) {
  const yaml::Place place = yaml::Place::named("in " + quote(assignment));
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0 || equals > model_limits::scalar_bytes) {
    fail_at(place, "expected KEY=VALUE, as in train.lr=0.1");
  }
  assign(root, std::string_view(assignment).substr(0, equals),
         yaml::parse(assignment.substr(equals + 1), place));
}

}  // namespace convolt
