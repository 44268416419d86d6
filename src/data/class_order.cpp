#include "data/class_order.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "data/provenance.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

using Names = std::vector<std::string>;

std::map<std::string, std::size_t> places_of(const Names& names) {
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < names.size(); ++i) places.emplace(composed(names[i]), i);
  return places;
}

}  // namespace

Names numerals(std::size_t count) {
  Names names;
  while (names.size() < count) names.push_back(std::to_string(names.size()));
  return names;
}

bool are_numerals(const Names& names) { return have_same_names(names, numerals(names.size())); }

bool have_same_names(const Names& a, const Names& b) {
  const auto same_name = [](const auto& x, const auto& y) { return x.first == y.first; };
  return a.size() == b.size() && std::ranges::equal(places_of(a), places_of(b), same_name);
}

bool inherits_classes(const DataOptions& options) {
  return options.provenance != nullptr && options.resume.empty() &&
         have_same_names(options.provenance->classes, options.class_order);
}

Names made_unique(Names names) {
  std::set<std::string> seen;
  for (std::size_t label = 0; label < names.size(); ++label) {
    while (!seen.insert(names[label]).second) names[label] += fmt::format(" ({})", label);
  }
  return names;
}

std::vector<int> places_in(const Names& order, const Names& names) {
  const auto places = places_of(order);
  std::vector<int> result;
  for (const std::string& name : names)
    result.push_back(static_cast<int>(places.at(composed(name))));
  return result;
}

Names named_by_number(const Names& numbers, const Names& names) {
  Names result;
  for (const std::string& number : numbers) result.push_back(names[std::stoi(number)]);
  return result;
}

void reorder_classes(Model& model, const Names& order) {
  std::vector<double>& weights = model.recipe().class_weights;
  if (weights.size() == order.size()) {
    const std::vector<double> given = weights;
    std::ranges::transform(places_in(model.class_names(), order), weights.begin(),
                           [&](int place) { return given[place]; });
  }
  model.set_class_names(order);
}

bool has_other_order(const Model& model, const Examples& examples) {
  const auto* names = examples.class_names.get();
  return names != nullptr && *names != model.class_names() &&
         have_same_names(*names, model.class_names());
}

Examples in_order_of(const Model& model, Examples examples) {
  const std::vector<int> places = places_in(model.class_names(), *examples.class_names);
  for (int& label : examples.labels) {
    if (label >= 0 && label < std::ssize(places)) label = places[label];
  }
  if (examples.has_targets()) {
    reject(
        "the data has the model's classes in another order; call Model::follow_weights before the "
        "data is read");
  }
  examples.class_names.reset();
  return examples;
}

void check_renaming(const Names& trained, const Names& names) {
  auto places = places_of(trained);
  for (std::size_t i = 0; i < trained.size(); ++i) places.emplace(case_folded(trained[i]), i);
  for (std::size_t i = 0; i < names.size(); ++i) {
    auto found = places.find(composed(names[i]));
    if (found == places.end()) found = places.find(case_folded(names[i]));
    if (found == places.end() || found->second == i) continue;
    reject(
        "'{}' is given as class {}, but the weights were trained with it as class {}; their "
        "order is {}",
        printable(names[i]), i, found->second, printable(list_names(trained, 8)));
  }
}

}  // namespace convolt
