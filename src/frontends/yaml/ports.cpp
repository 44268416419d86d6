#include "frontends/yaml/ports.hpp"

#include <algorithm>
#include <set>
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/values.hpp"
#include "frontends/yaml/variables.hpp"

namespace convolt {
namespace {

/// These names become those of files, and stand before an equals sign on a command line.
void check_names(const yaml::Node& section, const std::vector<yaml::Node>& entries) {
  if (entries.size() > model_limits::ports) {
    yaml::fail_at(section.place, "there are more {} than the limit of {}", section.key,
                  model_limits::ports);
  }
  std::set<std::string> seen;
  for (const yaml::Node& entry : entries) {
    std::string letters = "_" + entry.key;
    std::ranges::replace(letters, '.', '_');
    if (entry.key.empty() || entry.key[0] == '.' || !is_identifier(letters) ||
        letters.size() > model_limits::scalar_bytes) {
      yaml::fail_at(entry.place,
                    "one of the {} is called {}; use letters, digits, underscores and dots",
                    section.key, yaml::quote(entry.key));
    }
    if (!seen.insert(entry.key).second) {
      yaml::fail_at(entry.place, "two of the {} are called {}", section.key,
                    yaml::quote(entry.key));
    }
  }
}

}  // namespace

std::vector<NamedInput> read_inputs(const yaml::Node& section) {
  if (section.is_null()) return {{"input"}};
  if (!section.is_map() || section.items.empty()) {
    yaml::fail_expecting(section, "names with their shapes, as in {image: [3, 32, 32], age: [1]}");
  }
  check_names(section, section.items);
  std::vector<NamedInput> inputs;
  for (const yaml::Node& entry : section.items) {
    if (entry.key == "output")
      yaml::fail_at(entry.place, "an input can't be called 'output', which is taken");
    if (entry.is_null()) yaml::fail_expecting(entry, "a shape such as [3, 32, 32]");
    inputs.push_back({entry.key, read_input(entry), entry.place});
  }
  return inputs;
}

std::vector<yaml::Node> read_outputs(const yaml::Node& section) {
  if (section.is_null()) return {};
  if (section.items.empty()) {
    yaml::fail_expecting(
        section, "a list of layers' names, or names with their layers, as in {scores: head}");
  }
  std::vector<yaml::Node> entries = section.is_map() ? section.items : yaml::as_list(section);
  for (yaml::Node& entry : entries) {
    const std::string& layer = yaml::as_text(entry);
    if (section.is_list()) entry.key = layer;
  }
  check_names(section, entries);
  return entries;
}

}  // namespace convolt
