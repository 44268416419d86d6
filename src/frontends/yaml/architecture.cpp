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

Architecture::Architecture(Sections sections, int classes)
    : sections_(std::move(sections)),
      inputs_(read_inputs(sections_.inputs)),
      blocks_(sections_.blocks),
      classes_(classes) {
  top_ = make_scope("", {}, 0);
  for (int i = 0; i < std::ssize(inputs_); ++i)
    give_name(inputs_[i].name, {{.index = i}, inputs_[i].place});
  read_outputs(sections_.outputs);
  const yaml::Node layers = std::exchange(sections_.layers, yaml::Node::list());
  for (const yaml::Node& item : layers.items) append(item);
}

void Architecture::append(const yaml::Node& item) {
  expand(blocks_.read_entry(item), top_);
  sections_.layers.items.push_back(item);
}

const std::vector<Layer>& Architecture::layers() const {
  if (classes_ == 0 && first_use_of_classes_) {
    fail_at(*first_use_of_classes_,
            "this layer needs the number of classes; give it, as in 'classes: 10' or --set "
            "classes=10, or use the run folder that training wrote");
  }
  if (!layers_.empty()) outputs();
  return layers_;
}

bool Architecture::ends_in(std::string_view type) const {
  return !layers_.empty() && layers_.back().def->name == type;
}

Architecture::Names Architecture::outputs() const {
  Names outputs;
  for (const yaml::Node& entry : read_outputs(sections_.outputs)) {
    const Source source = find(entry, top_);
    expect_single(source, entry.place);
    const auto other = names_.find(entry.key);
    if (other != names_.end() &&
        (other->second.source.layer == Source::model_input || other->second.source != source)) {
      fail_at(entry.place,
              "an output can't be called {}, which is the name of an input or of another layer",
              quote(entry.key));
    }
    outputs.emplace_back(entry.key, source);
  }
  if (!outputs.empty()) return outputs;

  const yaml::Place& place = sections_.layers.items.back().place;
  if (top_.last.layer != static_cast<int>(layers_.size()) - 1) {
    fail_at(place, "the model's output must be its last layer, but nothing reads {}",
            quote(layers_.back().name));
  }
  if (top_.last.index == Source::all_outputs) {
    fail_at(place,
            "the last layer has several outputs; list the model's, as in 'outputs: [{0}.0, {0}.1]'",
            layers_.back().name);
  }
  return {{"output", top_.last}};
}

Architecture::Names Architecture::names() const {
  Names names;
  for (const auto& [name, named] : names_) {
    if (named.source.index != Source::all_outputs) names.emplace_back(name, named.source);
  }
  return names;
}

Architecture::Scope Architecture::make_scope(std::string prefix, Source input, int depth) const {
  Scope scope{.prefix = std::move(prefix), .input = input, .last = input, .depth = depth};
  scope.variables.define("classes", yaml::Node::number(classes_ > 0 ? classes_ : stand_in_classes));
  return scope;
}

void Architecture::expand(const LayerEntry& entry, Scope& scope) {
  const yaml::Place& place = entry.keys.place;
  const std::string name = name_of(entry);
  const bool repeats = entry.keys.find("repeat") != nullptr;
  const std::int64_t count = repetitions(entry, scope.variables);
  const std::vector<Source> inputs = inputs_of(entry, scope);
  if (count == 0) count_entries(place);

  scope.last = inputs.front();
  for (std::int64_t i = 0; i < count; ++i) {
    std::string full = scope.prefix + (name.empty() ? std::to_string(scope.position++) : name);
    if (!name.empty() && repeats) full += "." + std::to_string(i);
    const Use use{full, shared_by(entry, full, i, scope),
                  i == 0 ? inputs : std::vector{scope.last}};
    scope.last = expand_once(i == 0 ? first_repetition(entry) : entry, use, scope);
  }
  if (!name.empty() && count > 0) ++scope.position;
  if (!name.empty() && (repeats || count == 0))
    give_name(scope.prefix + name, {scope.last, place, repeats});
  note_use_of_classes(scope, place);
}

Source Architecture::expand_once(const LayerEntry& entry, const Use& use, Scope& scope) {
  count_entries(entry.keys.place);
  check_input_count(entry, use.inputs.size());
  for (const Source input : use.inputs) expect_single(input, entry.keys.place);
  const Source output =
      entry.def != nullptr ? add_layer(entry, use, scope) : use_block(entry, use, scope);
  give_name(use.name, {output, entry.keys.place});
  return output;
}

Source Architecture::add_layer(const LayerEntry& entry, const Use& use, Scope& scope) {
  const yaml::Place& place = entry.keys.place;
  if (layers_.size() == model_limits::layers) {
    fail_at(place, "the model has more layers than the limit of {}", model_limits::layers);
  }
  const auto layer = static_cast<int>(layers_.size());
  const Keys keys = read_layer_keys(*entry.def, entry.keys, scope.variables);
  layers_.push_back({{entry.def, keys, use.name, to_string(place), use.shares}, use.inputs});
  if (entry.def->count_outputs == nullptr) return {layer};

  std::int64_t count = 0;
  try {
    count = entry.def->count_outputs(keys);
  } catch (const Error& error) {
    fail_at(place, "{}", error.what());
  }
  count_entries(place, count);
  for (int i = 0; i < count; ++i) give_name(fmt::format("{}.{}", use.name, i), {{layer, i}, place});
  return {layer, count == 1 ? 0 : Source::all_outputs};
}

Source Architecture::use_block(const LayerEntry& entry, const Use& use, Scope& outer) {
  const yaml::Place& place = entry.keys.place;
  if (outer.depth == model_limits::block_depth) {
    fail_at(place, "blocks are nested deeper than the limit of {}; does {} use itself?",
            model_limits::block_depth, quote(entry.type));
  }
  const LayerBlock& block = blocks_.at(entry.type);
  Scope inner = make_scope(use.name + ".", use.inputs[0], outer.depth + 1);
  if (!use.shares.empty()) inner.shares = use.shares + ".";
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

std::vector<Source> Architecture::inputs_of(const LayerEntry& entry, const Scope& scope) const {
  const yaml::Node* from = entry.keys.find("from");
  if (from == nullptr) return {scope.last};
  std::vector<Source> inputs;
  for (const yaml::Node& name : yaml::as_list(*from)) inputs.push_back(find(name, scope));
  if (inputs.empty()) yaml::fail_expecting(*from, "the name of a layer");
  return inputs;
}

/// The full name of what the entry's repetition called `name` takes its parameters from, if any.
std::string Architecture::shared_by(const LayerEntry& entry, const std::string& name,
                                    std::int64_t repetition, const Scope& scope) const {
  const yaml::Node* share = entry.keys.find("share");
  if (share == nullptr ||
      (entry.def == nullptr && blocks_.at(entry.type).parameters.find("share") != nullptr)) {
    return scope.shares.empty() ? "" : scope.shares + name.substr(scope.prefix.size());
  }
  find(*share, scope);
  const auto original = names_.find(scope.prefix + share->text);
  if (original == names_.end()) fail_at(share->place, "an input has no parameters to share");
  return original->second.is_repeat ? fmt::format("{}.{}", original->first, repetition)
                                    : original->first;
}

Source Architecture::find(const yaml::Node& name, const Scope& scope) const {
  const std::string& wanted = yaml::as_text(name);
  if (wanted == "input" && scope.depth > 0) return scope.input;
  if (const auto found = names_.find(scope.prefix + wanted); found != names_.end()) {
    return found->second.source;
  }
  std::vector<std::string> known;
  if (scope.depth > 0) known.emplace_back("input");
  for (const auto& entry : names_) {
    const std::string& full = entry.first;
    if (full.starts_with(scope.prefix)) known.push_back(full.substr(scope.prefix.size()));
  }
  fail_at(name.place, "no layer above{} is called {}; {}", scope.depth > 0 ? " in this block" : "",
          quote(wanted), suggest(wanted, known));
}

void Architecture::expect_single(Source source, const yaml::Place& place) const {
  if (source.index != Source::all_outputs) return;
  const std::string& name = layers_[source.layer].name;
  fail_at(place, "{} has several outputs; name one of them, such as {}", quote(name),
          quote(name + ".0"));
}

void Architecture::give_name(const std::string& name, const Named& named) {
  const auto [other, is_new] = names_.emplace(name, named);
  if (!is_new) {
    fail_at(named.place, "the name {} is taken by the {} at {}", quote(name),
            other->second.source.layer == Source::model_input ? "input" : "layer",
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
