#include "frontends/yaml/blocks.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/values.hpp"
#include "frontends/yaml/variables.hpp"
#include "ir/layer.hpp"

namespace convolt {
namespace {

using yaml::fail_at;
using yaml::quote;

constexpr std::array common_keys{"name", "from", "repeat", "first", "if"};

/// An entry's keys are read again at each use, so their size is bounded once, here.
void check_size(const yaml::Node& node, std::size_t& values) {
  if (std::max(node.text.size(), node.key.size()) > model_limits::scalar_bytes) {
    fail_at(node.place, "a name or a value is longer than the limit of {} bytes",
            model_limits::scalar_bytes);
  }
  if (++values > model_limits::key_values) {
    fail_at(node.place, "the keys have more values than the limit of {}", model_limits::key_values);
  }
  for (const yaml::Node& item : node.items) check_size(item, values);
}

void check_size(const yaml::Node& node) {
  std::size_t values = 0;
  check_size(node, values);
}

yaml::Node read_parameters(const yaml::Node& block) {
  const yaml::Node* parameters = block.find("params");
  if (parameters == nullptr || parameters->is_null()) return yaml::Node::map();
  if (!parameters->is_map()) {
    yaml::fail_expecting(*parameters, "names with their defaults, as in {width, stride: 1}");
  }
  check_size(*parameters);
  for (const yaml::Node& parameter : parameters->items) {
    const std::string& name = parameter.key;
    const bool reserved = name == "classes" || yaml::parse_flag(name) ||
                          std::count(common_keys.begin(), common_keys.end(), name) > 0;
    if (reserved || !is_identifier(name)) {
      fail_at(parameter.place, "a parameter can't be called {}: {}", quote(name),
              reserved ? "the word has a meaning already" : "use letters, digits and underscores");
    }
  }
  return *parameters;
}

LayerEntry split_entry(const yaml::Node& item) {
  if (item.is_scalar()) return {.type = item.text, .keys = yaml::Node::map().locate(item.place)};
  if (!item.is_map() || item.items.empty()) {
    fail_at(item.place, "expected a layer, such as 'relu' or 'conv: {{...}}', but found {}",
            yaml::describe(item));
  }
  if (item.items.size() > 1) {
    fail_at(item.items[1].place,
            "{} stands beside {}: indent a layer's keys further, and start each layer with '- '",
            quote(item.items[1].key), quote(item.items[0].key));
  }
  return {.type = item.items[0].key, .keys = item.items[0]};
}

}  // namespace

LayerBlocks::LayerBlocks(const yaml::Node& section) {
  if (!section.is_map() && !section.is_null()) {
    yaml::fail_expecting(section, "names of blocks, each with its 'layers'");
  }
  for (const yaml::Node& block : section.items) {
    yaml::expect_keys(block, "the block " + quote(block.key), {"layers", "params"});
    blocks_[block.key].parameters = read_parameters(block);
  }
  // A block may use one that is written further down.
  for (const yaml::Node& block : section.items) {
    const yaml::Node* layers = block.find("layers");
    if (layers == nullptr) fail_at(block.place, "the block {} needs 'layers'", quote(block.key));
    expect_layer_list(*layers);
    for (const yaml::Node& item : layers->items)
      blocks_[block.key].entries.push_back(read_entry(item));
  }
}

LayerEntry LayerBlocks::read_entry(const yaml::Node& item) const {
  LayerEntry entry = split_entry(item);
  // A block hides a layer of its name, so a layer that is added later changes no model.
  if (!blocks_.contains(entry.type)) entry.def = LayerDefs::find(entry.type);
  if (entry.def == nullptr && !blocks_.contains(entry.type)) {
    std::vector<std::string> known;
    known.reserve(blocks_.size() + LayerDefs::all().size());
    for (const auto& block : blocks_) known.push_back(block.first);
    for (const auto& [name, def] : LayerDefs::all()) known.emplace_back(name);
    fail_at(entry.keys.place, "unknown layer {}; {}", quote(entry.type),
            suggest(entry.type, known));
  }
  check_size(entry.keys);
  std::vector<std::string> known = keys_of(entry);
  if (const yaml::Node* first = entry.keys.find("first")) {
    if (entry.keys.find("repeat") == nullptr || known.empty()) {
      fail_at(first->place, "'first' needs 'repeat', and a layer or block with keys to change");
    }
    yaml::expect_keys(*first, "'first'", known);
  }
  known.insert(known.end(), common_keys.begin(), common_keys.end());
  known.emplace_back("share");  // Unlike those, it may also be the name of a block's parameter.
  yaml::expect_keys(entry.keys, entry.type, known);
  return entry;
}

std::vector<std::string> LayerBlocks::keys_of(const LayerEntry& entry) const {
  std::vector<std::string> names;
  if (entry.def != nullptr) {
    for (const Key& key : entry.def->keys) names.emplace_back(key.name);
  } else {
    for (const yaml::Node& parameter : at(entry.type).parameters.items)
      names.push_back(parameter.key);
  }
  return names;
}

void expect_layer_list(const yaml::Node& layers) {
  if (!layers.is_list() || layers.items.empty()) {
    yaml::fail_expecting(layers, "a list of layers, each on a line that starts with '- '");
  }
}

}  // namespace convolt
