#include "passes/replace_head.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "ir/formula.hpp"
#include "ops/formula/formula.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/dropout.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/resample.hpp"

namespace convolt {
namespace {

bool is_head(const Node& node) {
  return node.op == &linear_op ||
         (node.op == &conv_op && node.attrs.get<ConvSettings>().groups == 1);
}

/// Whether it takes any number of channels, and gives as many.
bool passes_channels(const Graph& graph, const Node& node) {
  const Extents x = graph.type(node.input()).extents();
  const Extents y = graph.type(node.output()).extents();
  if (node.op == &formula_op)
    return node.inputs.size() == 1 && !node.attrs.get<Formula>().knows_channels();
  if (node.op == &reshape_op) return x.batch == y.batch && x.channels == y.channels;
  return node.op == &activation_op || node.op == &softmax_op || node.op == &dropout_op ||
         node.op == &avg_pool_op || node.op == &max_pool_op || node.op == &resample_op;
}

bool has_lone_reader(const Graph& graph, ValueId value) {
  return std::ranges::count_if(graph.nodes, [&](const Node& node) {
           return std::ranges::count(node.inputs, value) > 0;
         }) <= 1;
}

/// From the output's node back to the head.
std::vector<Node*> path_to_head(Module& module) {
  std::vector<Node*> path;
  ValueId value = module.outputs[0].value;
  for (auto node = module.graph.nodes.rbegin(); node != module.graph.nodes.rend(); ++node) {
    if (node->output() != value) continue;
    path.push_back(&*node);
    const auto is_own = [&](ValueId input) { return has_lone_reader(module.graph, input); };
    if (is_head(*node) && std::all_of(node->inputs.begin() + 1, node->inputs.end(), is_own))
      return path;
    value = node->input();
    if (!passes_channels(module.graph, *node) || !is_own(value)) break;
  }
  fail(ErrorCode::invalid_model,
       "its head can't be replaced, since its output of {} doesn't come straight from a linear "
       "layer or a convolution; export the model with as many outputs as the data has classes",
       to_string(module.shape(module.outputs[0].value)));
}

/// A loss needs the scores as they are before it.
void drop_sigmoid(Module& module, const std::vector<Node*>& path) {
  const auto found = std::ranges::find_if(path, [](const Node* node) {
    return node->op == &activation_op &&
           Activation::of(node->attrs).kind == Activation::Kind::sigmoid;
  });
  if (found == path.end()) return;
  const ValueId from = (*found)->output();
  const ValueId to = (*found)->input();
  std::erase_if(module.graph.nodes, [&](const Node& node) { return node.output() == from; });
  for (Node& node : module.graph.nodes) std::ranges::replace(node.inputs, from, to);
  if (module.outputs[0].value == from) module.outputs[0].value = to;
  for (auto& [name, value] : module.names) value = value == from ? to : value;
  for (ModuleLayer& layer : module.layers) std::ranges::replace(layer.outputs, from, to);
}

}  // namespace

void replace_head(Module& module, int64_t classes) {
  const std::vector<Node*> path = path_to_head(module);
  std::vector<Value>& values = module.graph.values;
  const Node& head = *path.back();
  const Shape weight = values[head.input(Weighted::weight)].type.shape;
  const auto bound = static_cast<float>(1 / std::sqrt(element_count(without_batch(weight))));
  for (const ValueId input : std::span(head.inputs).subspan(1)) {
    ParameterDef& def =
        *std::ranges::find(module.parameters, values[input].binding, &ParameterDef::name);
    def.type.shape[0] = values[input].type.shape[0] = classes;
    def.low = -bound;
    def.high = bound;
    def.stored = nullptr;
  }
  for (Node* node : path) {
    Shape& shape = values[node->output()].type.shape;
    shape[1] = classes;
    if (node->op == &reshape_op) node->attrs.set(ReshapeSettings{without_batch(shape)});
  }
  if (std::optional<ArrayForm>& form = module.outputs[0].form) {
    form->shape.resize(std::max<std::size_t>(form->shape.size(), 1));
    (form->channels_last ? form->shape.back() : form->shape.front()) = classes;
  }
  drop_sigmoid(module, path);
}

}  // namespace convolt
