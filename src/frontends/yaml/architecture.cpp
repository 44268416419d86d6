#include "frontends/yaml/architecture.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "frontends/yaml/layer_keys.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/values.hpp"

namespace convolt {
namespace {

using yaml::fail_at;
using yaml::quote;

/// Small, and divisible by much that an expression may divide it by.
constexpr int stand_in_classes = 120;

/// Empty if the entry has no name.
std::string name_of(const LayerEntry& entry) {
  const yaml::Node* node = entry.keys.find("name");
  if (node == nullptr) return "";
  const std::string& name = yaml::as_text(*node);
  if (name == "input") fail_at(node->place, "a layer can't be called 'input', which is taken");
  if (std::any_of(name.begin(), name.end(), [](unsigned char c) { return c < 0x20; })) {
    fail_at(node->place, "the name {} has a control character", quote(name));
  }
  return name;
}

/// How often the entry stands there: 0 if its `if` is false.
std::int64_t repetitions(const LayerEntry& entry, Variables& variables) {
  const yaml::Node* condition = entry.keys.find("if");
  if (condition != nullptr && !yaml::as_flag(variables.fill_in(*condition))) return 0;
  const yaml::Node* repeat = entry.keys.find("repeat");
  if (repeat == nullptr) return 1;
  return yaml::as_integer(variables.fill_in(*repeat), {0, model_limits::layers});
}

LayerEntry first_repetition(LayerEntry entry) {
  if (const yaml::Node* found = entry.keys.find("first")) {
    const yaml::Node first = *found;
    for (const yaml::Node& value : first.items) entry.keys.set(value.key, value);
  }
  return entry;
}

void check_input_count(const LayerEntry& entry, std::size_t count) {
  const bool joins = entry.def != nullptr && entry.def->joins;
  if (joins && count < 2) {
    fail_at(entry.keys.place, "{} joins two or more layers; name them, as in {{from: [a, b]}}",
            entry.type);
  }
  if (!joins && count != 1) {
    fail_at(entry.keys.place, "{} reads one layer, but 'from' names {}", entry.type, count);
  }
}

}  // namespace

Architecture::Architecture(yaml::Node blocks, const yaml::Node& layers, int classes)
    : blocks_section_(std::move(blocks)), blocks_(blocks_section_), classes_(classes) {
  top_ = make_scope("", Layer::model_input, 0);
  for (const yaml::Node& item : layers.items) append(item);
}

void Architecture::append(const yaml::Node& item) {
  expand(blocks_.read_entry(item), top_);
  layers_section_.items.push_back(item);
}

const std::vector<Layer>& Architecture::layers() const {
  if (classes_ == 0 && first_use_of_classes_) {
    fail_at(*first_use_of_classes_,
            "this layer needs the number of classes; give it, as in 'classes: 10' or --set "
            "classes=10, or use the run folder that training wrote");
  }
  if (top_.last != static_cast<int>(layers_.size()) - 1) {
    fail_at(layers_section_.items.back().place,
            "the model's output must be its last layer, but nothing reads {}",
            quote(layers_.back().name));
  }
  return layers_;
}

std::map<std::string, int> Architecture::outputs_by_name() const {
  std::map<std::string, int> outputs;
  for (const auto& [name, named] : names_) outputs.emplace_hint(outputs.end(), name, named.layer);
  return outputs;
}

Architecture::Scope Architecture::make_scope(std::string prefix, int input, int depth) const {
  Scope scope{.prefix = std::move(prefix), .input = input, .last = input, .depth = depth};
  scope.variables.define("classes", yaml::Node::number(classes_ > 0 ? classes_ : stand_in_classes));
  return scope;
}

void Architecture::expand(const LayerEntry& entry, Scope& scope) {
  const yaml::Place& place = entry.keys.place;
  const std::string name = name_of(entry);
  const bool repeats = entry.keys.find("repeat") != nullptr;
  const std::int64_t count = repetitions(entry, scope.variables);
  const std::vector<int> inputs = inputs_of(entry, scope);
  if (count == 0) count_entries(place);

  scope.last = inputs.front();
  for (std::int64_t i = 0; i < count; ++i) {
    std::string full = scope.prefix + (name.empty() ? std::to_string(scope.position++) : name);
    if (!name.empty() && repeats) full += "." + std::to_string(i);
    scope.last = i == 0 ? expand_once(first_repetition(entry), full, inputs, scope)
                        : expand_once(entry, full, {scope.last}, scope);
  }
  if (!name.empty() && count > 0) ++scope.position;
  if (!name.empty() && (repeats || count == 0)) give_name(scope.prefix + name, scope.last, place);
  note_use_of_classes(scope, place);
}

int Architecture::expand_once(const LayerEntry& entry, const std::string& name,
                              std::vector<int> inputs, Scope& scope) {
  count_entries(entry.keys.place);
  check_input_count(entry, inputs.size());
  const int output = entry.def != nullptr ? add_layer(entry, name, std::move(inputs), scope)
                                          : use_block(entry, name, inputs.front(), scope);
  give_name(name, output, entry.keys.place);
  return output;
}

int Architecture::add_layer(const LayerEntry& entry, const std::string& name,
                            std::vector<int> inputs, Scope& scope) {
  if (layers_.size() == model_limits::layers) {
    fail_at(entry.keys.place, "the model has more layers than the limit of {}",
            model_limits::layers);
  }
  layers_.push_back({.def = entry.def,
                     .keys = read_layer_keys(*entry.def, entry.keys, scope.variables),
                     .name = name,
                     .inputs = std::move(inputs),
                     .origin = to_string(entry.keys.place)});
  return static_cast<int>(layers_.size()) - 1;
}

int Architecture::use_block(const LayerEntry& entry, const std::string& name, int input,
                            Scope& outer) {
  const yaml::Place& place = entry.keys.place;
  if (outer.depth == model_limits::block_depth) {
    fail_at(place, "blocks are nested deeper than the limit of {}; does {} use itself?",
            model_limits::block_depth, quote(entry.type));
  }
  const LayerBlock& block = blocks_.at(entry.type);
  Scope inner = make_scope(name + ".", input, outer.depth + 1);
  for (const yaml::Node& parameter : block.parameters.items) {
    const yaml::Node* given = entry.keys.find(parameter.key);
    if (given == nullptr && parameter.is_null()) {
      fail_at(place, "{} needs the key {}", entry.type, quote(parameter.key));
    }
    yaml::Node value =
        given != nullptr ? outer.variables.fill_in(*given) : inner.variables.fill_in(parameter);
    count_entries(place, yaml::count_values(value));
    inner.variables.define(parameter.key, std::move(value));
  }
  for (const LayerEntry& part : block.entries) expand(part, inner);
  return inner.last;
}

std::vector<int> Architecture::inputs_of(const LayerEntry& entry, const Scope& scope) const {
  const yaml::Node* from = entry.keys.find("from");
  if (from == nullptr) return {scope.last};
  std::vector<int> inputs;
  for (const yaml::Node& name : yaml::as_list(*from)) inputs.push_back(find(name, scope));
  if (inputs.empty()) yaml::fail_expecting(*from, "the name of a layer");
  return inputs;
}

int Architecture::find(const yaml::Node& name, const Scope& scope) const {
  const std::string& wanted = yaml::as_text(name);
  if (wanted == "input") return scope.input;
  if (const auto found = names_.find(scope.prefix + wanted); found != names_.end()) {
    return found->second.layer;
  }
  std::vector<std::string> known{"input"};
  for (const auto& entry : names_) {
    const std::string& full = entry.first;
    if (full.starts_with(scope.prefix)) known.push_back(full.substr(scope.prefix.size()));
  }
  fail_at(name.place, "no layer above{} is called {}; {}", scope.depth > 0 ? " in this block" : "",
          quote(wanted), suggest(wanted, known));
}

void Architecture::give_name(const std::string& name, int layer, const yaml::Place& place) {
  const auto [other, is_new] = names_.emplace(name, Named{layer, place});
  if (!is_new) {
    fail_at(place, "the name {} is taken by the layer at {}", quote(name),
            to_string(other->second.place));
  }
}

void Architecture::count_entries(const yaml::Place& place, std::size_t count) {
  entries_ += count;
  if (entries_ > model_limits::entries) {
    fail_at(place, "the blocks expand to more entries than the limit of {}", model_limits::entries);
  }
}

void Architecture::note_use_of_classes(const Scope& scope, const yaml::Place& place) {
  if (!first_use_of_classes_ && scope.variables.was_read("classes")) first_use_of_classes_ = place;
}

}  // namespace convolt
