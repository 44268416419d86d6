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

bool blends_positions(const Node* node) {
  if (node->op != &resample_op) return node->op == &avg_pool_op;
  const auto picks = [](const AxisMap& axis) {
    return axis.is_identity() || axis.kind == AxisMap::Kind::nearest ||
           axis.kind == AxisMap::Kind::repeat ||
           (axis.kind == AxisMap::Kind::table && std::ssize(axis.sources) == axis.out);
  };
  return !std::ranges::all_of(node->attrs.get<ResampleSettings>().axes, picks);
}

bool is_shared(const Graph& graph, ValueId value) {
  return std::ranges::count_if(graph.nodes, [&](const Node& node) {
           return std::ranges::count(node.inputs, value) > 0;
         }) > 1;
}

/// From the output's node back to the head.
std::vector<Node*> path_to_head(Module& module) {
  std::vector<Node*> path;
  ValueId value = module.outputs[0].value;
  for (auto node = module.graph.nodes.rbegin(); node != module.graph.nodes.rend(); ++node) {
    if (node->output() != value) continue;
    path.push_back(&*node);
    const auto is_own = [&](ValueId input) { return !is_shared(module.graph, input); };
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

bool is_sigmoid(const Node* node) { return is_activation(node, Activation::Kind::sigmoid); }

/// The scores of several classes go into a softmax, and so have to be those from before it.
void drop_sigmoid(Module& module, const std::vector<Node*>& path) {
  const auto found = std::ranges::find_if(path, is_sigmoid);
  if (found == path.end()) return;
  const ValueId from = (*found)->output();
  const ValueId to = (*found)->input();
  std::erase_if(module.graph.nodes, [&](const Node& node) { return node.output() == from; });
  for (Node& node : module.graph.nodes) std::ranges::replace(node.inputs, from, to);
  if (module.outputs[0].value == from) module.outputs[0].value = to;
  for (auto& [name, value] : module.names) value = value == from ? to : value;
  for (ModuleLayer& layer : module.layers) std::ranges::replace(layer.outputs, from, to);
}

std::vector<ParameterDef*> parameters_of(Module& module, const Node& head) {
  std::vector<ParameterDef*> all;
  for (const ValueId input : std::span(head.inputs).subspan(1)) {
    all.push_back(&*std::ranges::find(module.parameters, module.graph.values[input].binding,
                                      &ParameterDef::name));
  }
  return all;
}

void resize_head(Module& module, const std::vector<Node*>& path, int64_t classes) {
  std::vector<Value>& values = module.graph.values;
  const Node& head = *path.back();
  if (values[head.output()].type.shape[1] == classes) return;
  for (ParameterDef* def : parameters_of(module, head)) def->type.shape[0] = classes;
  for (const ValueId input : std::span(head.inputs).subspan(1))
    values[input].type.shape[0] = classes;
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

}  // namespace

void replace_head(Module& module, int64_t classes) {
  const std::vector<Node*> path = path_to_head(module);
  const Shape weight = module.shape(path.back()->input(Weighted::weight));
  const auto bound = static_cast<float>(1 / std::sqrt(element_count(weight)));
  for (ParameterDef* def : parameters_of(module, *path.back())) {
    def->low = -bound;
    def->high = bound;
    def->stored = nullptr;
  }
  resize_head(module, path, classes);
}

bool split_binary_head(Module& module) {
  const std::vector<Node*> path = path_to_head(module);
  const auto changes_score = [](const Node* node) {
    return node->op == &formula_op || node->op == &softmax_op || node->op == &activation_op;
  };
  if (std::ranges::count_if(path, changes_score) > std::ranges::any_of(path, is_sigmoid))
    return false;
  // A mean of probabilities is not the probability of the mean.
  const auto sigmoid = std::ranges::find_if(path, is_sigmoid);
  if (sigmoid != path.end() && std::any_of(path.begin(), sigmoid, blends_positions)) return false;
  for (ParameterDef* def : parameters_of(module, *path.back())) {
    def->stored = [stored = def->stored] {
      const Tensor own = stored().to(DType::f32);
      Tensor both(with_batch(2, without_batch(own.shape())));
      std::ranges::copy(own.values(), both.rows(1, 1).values().begin());
      return both;
    };
  }
  resize_head(module, path, 2);
  return true;
}

}  // namespace convolt
