#include "session/weights/weights_match.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "frontends/hub/pretrained.hpp"

namespace convolt {
namespace {

std::string block_of(const std::string& name) { return name.substr(0, name.find('.')); }

bool has_shape_of(const Tensor& found, const ParameterDef& parameter) {
  return found.shape() == parameter.type.shape && is_floating(found.dtype());
}

void adapt_to_grey(std::map<std::string, Tensor>& tensors, const ParameterDef& filters) {
  const auto found = tensors.find(filters.name);
  Shape in_colour = filters.type.shape;
  if (found == tensors.end() || in_colour.size() < 3 || in_colour[1] != 1) return;
  in_colour[1] = 3;
  if (found->second.shape() != in_colour || !is_floating(found->second.dtype())) return;
  found->second = summed_over_colours(found->second, filters.type.shape);
}

/// Collects the last layers with weights on the ways to a `layer`.
void find_last_weights(const Module& module, const ModuleLayer& layer,
                       std::set<std::string>& names) {
  if (std::ranges::count(module.parameters, layer.name, &ParameterDef::layer) > 0) {
    names.insert(layer.name);
    return;
  }
  for (const ValueId input : layer.inputs) {
    const ModuleLayer& before = module.layer_giving(input);
    if (&before < &layer) find_last_weights(module, before, names);
  }
}

}  // namespace

WeightsMatcher::WeightsMatcher(const Module& module, TensorArchive archive)
    : tensors_(std::move(archive.tensors)) {
  for (const ParameterDef& def : module.parameters) {
    if (layers_.empty() || layers_.back().name != def.layer) layers_.push_back({def.layer});
    layers_.back().parameters.push_back(def);
    names_.insert(def.name);
  }
  drop_prefix();

  std::size_t after_maps = 1;  // Without any, the first layer is all the body that there is.
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const ParameterDef& first = layers_[i].parameters[0];
    const ModuleLayer& layer = module.layer(first.layer);
    const bool reads_input = std::ranges::count(module.inputs, layer.inputs[0], &Port::value) > 0;
    const TensorType input = module.graph.type(layer.inputs[0]);
    if (input.extents().positions > 1) after_maps = i + 1;
    if (first.type.rank() > 1) last_matrix_ = i;
    if (reads_input && layer.type == "conv" && input.shape[1] == 1) adapt_to_grey(tensors_, first);
  }
  head_ = std::min(after_maps, last_matrix_);

  // A detector has a head for each of its maps.
  if (module.layers.empty() || module.layers.back().type != "detect") return;
  std::set<std::string> heads;
  find_last_weights(module, module.layers.back(), heads);
  std::ranges::stable_partition(
      layers_, [&](const LayerWeights& layer) { return !heads.contains(layer.name); });
  head_ = last_matrix_ = layers_.size() - heads.size();
}

void WeightsMatcher::drop_prefix() {
  const auto is_known = [&](const auto& entry) { return names_.contains(entry.first); };
  std::map<std::string, Tensor> shorter = tensors_;
  while (!shorter.empty() && std::ranges::none_of(shorter, is_known)) {
    const std::string prefix = block_of(shorter.begin()->first) + '.';
    std::map<std::string, Tensor> next;
    for (auto& [name, tensor] : shorter) {
      if (!name.starts_with(prefix)) return;
      next.emplace(name.substr(prefix.size()), std::move(tensor));
    }
    shorter = std::move(next);
  }
  tensors_ = std::move(shorter);
}

bool WeightsMatcher::fits(const LayerWeights& layer) const {
  return std::ranges::all_of(layer.parameters, [&](const ParameterDef& parameter) {
    const auto found = tensors_.find(parameter.name);
    return found != tensors_.end() && has_shape_of(found->second, parameter);
  });
}

bool WeightsMatcher::fits_any_layer() const {
  return std::ranges::any_of(layers_, [&](const LayerWeights& layer) { return fits(layer); });
}

std::vector<std::string> WeightsMatcher::unexpected() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors_) {
    if (!names_.contains(name) && !name.ends_with("num_batches_tracked")) names.push_back(name);
  }
  return names;
}

/// A file doesn't say where its own head starts. But a head has no filters that span positions,
/// unless ours has, and lies in no block that is all body here.
bool WeightsMatcher::belongs_to_body(const std::string& tensor) const {
  const auto spans = [](const Shape& shape) {
    return shape.size() > 2 && element_count(shape) > shape[0] * shape[1];
  };
  const std::span<const LayerWeights> all = layers_;
  const auto shares_block = [&](const LayerWeights& layer) {
    return block_of(layer.name) == block_of(tensor);
  };
  const auto is_its_layer = [&](const LayerWeights& layer) {
    return tensor.starts_with(layer.name + '.');
  };
  if (std::ranges::any_of(all.first(head_), is_its_layer)) return true;
  if (spans(tensors_.at(tensor).shape()) && !spans(all[last_matrix_].parameters[0].type.shape))
    return true;
  return std::ranges::any_of(all.first(head_), shares_block) &&
         std::ranges::none_of(all.subspan(head_), shares_block);
}

std::string WeightsMatcher::differences(bool body_only) const {
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  for (const LayerWeights& layer : std::span(layers_).first(body_only ? head_ : layers_.size())) {
    for (const ParameterDef& parameter : layer.parameters) {
      const auto entry = tensors_.find(parameter.name);
      if (entry == tensors_.end()) {
        missing.push_back(parameter.name);
      } else if (const Tensor& found = entry->second; !has_shape_of(found, parameter)) {
        misshapen.push_back(fmt::format("{} is {} {}, not floating-point {}", parameter.name,
                                        name_of(found.dtype()), to_string(found.shape()),
                                        to_string(parameter.type.shape)));
      }
    }
  }
  std::vector<std::string> others = unexpected();
  if (body_only)
    std::erase_if(others, [&](const std::string& name) { return !belongs_to_body(name); });
  const auto line = [](const char* title, const std::vector<std::string>& names) {
    return names.empty() ? "" : fmt::format("\n  {}: {}", title, list_names(names, 8));
  };
  return line("missing", missing) + line("unexpected", others) +
         line("of another shape or type", misshapen);
}

WeightsMatch WeightsMatcher::match(bool fresh_head) const {
  WeightsMatch result{.unused_tensors = unexpected()};
  bool follows_fresh = false;
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (!follows_fresh && fits(layers_[i]) && !(fresh_head && i >= last_matrix_)) continue;
    result.fresh_layers.push_back(layers_[i].name);
    follows_fresh = fresh_head && i >= head_;
  }
  return result;
}

std::map<std::string, Tensor> WeightsMatcher::tensors_for(const WeightsMatch& match) const {
  const std::set<std::string> fresh(match.fresh_layers.begin(), match.fresh_layers.end());
  std::map<std::string, Tensor> chosen;
  for (const LayerWeights& layer : layers_) {
    if (fresh.contains(layer.name)) continue;
    for (const ParameterDef& def : layer.parameters)
      chosen.emplace(def.name, tensors_.at(def.name));
  }
  return chosen;
}

}  // namespace convolt
