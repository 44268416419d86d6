#include "frontends/yaml/key_places.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "frontends/yaml/task_keys.hpp"

namespace convolt {
namespace {

yaml::Node write_sections(const Model& model) {
  yaml::Node sections;
  yaml::Node data = write_data(model.normalization(), model.crop());
  write_task_data(model, data);
  sections.set("data", std::move(data));
  sections.set("train", write_recipe(model.recipe()));
  return sections;
}

/// What stands in `other` for an item of `node`, or null. A file may leave out the list around a
/// single value.
const yaml::Node* counterpart(const yaml::Node& node, std::size_t item, const yaml::Node& other) {
  if (node.is_map()) return other.find(node.items[item].key);
  if (!other.is_list()) return &other;
  return item < other.items.size() ? &other.items[item] : nullptr;
}

void take_places(yaml::Node& node, const yaml::Node& file) {
  node.place = file.place;
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    if (const yaml::Node* written = counterpart(node, i, file))
      take_places(node.items[i], *written);
  }
}

/// Only the values that are still as they were read take their places. Returns whether all are.
bool take_places_if_same(yaml::Node& node, const yaml::Node& read) {
  bool same = node.text == read.text && node.items.size() == read.items.size();
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    const yaml::Node* earlier = counterpart(node, i, read);
    if (earlier == nullptr || !take_places_if_same(node.items[i], *earlier)) same = false;
  }
  if (same) node.place = read.place;
  return same;
}

const yaml::Node* step_into(const yaml::Node& node, std::string_view step) {
  if (!node.is_list()) return node.find(step);
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    if (std::to_string(i) == step) return &node.items[i];
  }
  return nullptr;
}

}  // namespace

KeyPlaces::KeyPlaces(const Model& model, const yaml::Node& file)
    : sections_(write_sections(model)) {
  take_places(sections_, file);
}

KeyPlaces::KeyPlaces(const Model& model) : sections_(write_sections(model)) {
  if (const auto& read = Internals::key_places(model)) {
    take_places_if_same(sections_, read->sections_);
  }
  sections_.locate(yaml::Place::named(model.origin()));
}

const yaml::Place& KeyPlaces::operator[](std::string_view path) const {
  const yaml::Node* node = &sections_;
  while (!path.empty()) {
    const std::string_view step = path.substr(0, path.find('.'));
    const yaml::Node* inner = step_into(*node, step);
    if (inner == nullptr) break;
    node = inner;
    path.remove_prefix(std::min(path.size(), step.size() + 1));
  }
  return node->place;
}

}  // namespace convolt
