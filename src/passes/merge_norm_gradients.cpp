#include "passes/merge_norm_gradients.hpp"

#include <algorithm>

#include "ops/nn/activation.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/norm_conv_grad.hpp"
#include "passes/node_order.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

template <class Condition>
Node* find_node(Graph& graph, const OpDef& op, const Condition& holds) {
  const auto found = std::ranges::find_if(
      graph.nodes, [&](const Node& node) { return node.op == &op && holds(node); });
  return found == graph.nodes.end() ? nullptr : &*found;
}

/// The data gradient that makes the norm's dy, if the two can be merged.
Node* data_grad_for(Graph& graph, const Node& norm_grad) {
  using Slot = BatchNormGrad;
  if (norm_grad.input(Slot::more_dy) != no_value) return nullptr;
  if (norm_grad.output(Slot::dsum) != no_value) return nullptr;
  if (!Activation::of(norm_grad.attrs).is_clamp()) return nullptr;
  const ValueId between = norm_grad.input(Slot::dy);
  if (!has_one_reader(graph, between)) return nullptr;
  return find_node(graph, conv_data_grad_op, [&](const Node& node) {
    if (node.output() != between || node.segment != norm_grad.segment) return false;
    const Convolution conv = Convolution::of(graph.problem(node));
    return conv.is_matrix_product() && conv.x.shape[1] % 8 == 0 && conv.y.shape[1] % 8 == 0;
  });
}

/// The same convolution's weight gradient, if it has one and that reads just the norm's result.
Node* weight_grad_for(Graph& graph, const Node& norm_grad, const Node& data_grad) {
  const Node* norm = find_node(graph, batch_norm_op, [&](const Node& node) {
    return node.output(BatchNorm::moments) == norm_grad.input(BatchNormGrad::moments);
  });
  if (norm == nullptr || norm->input(BatchNorm::residual) != no_value) return nullptr;
  return find_node(graph, conv_weight_grad_op, [&](const Node& node) {
    return node.layer == data_grad.layer && node.segment == data_grad.segment &&
           node.inputs == std::vector{data_grad.input(0), norm->output()};
  });
}

}  // namespace

bool merging_pays(const Convolution& conv) {
  // With more filters, the products take longer than the memory does. A small input stays in the
  // L2 cache, so that reading it again costs little.
  const int64_t filters = conv.y.shape[1];
  return size_of(conv.x.dtype) == 2 && filters <= NormConvGrad::most_filters &&
         conv.x.shape[1] >= 2 * filters && conv.x.bytes() >= std::size_t{32} << 20;
}

void merge_norm_gradients(Graph& graph, const std::function<bool(const Convolution&)>& chosen) {
  using Slot = BatchNormGrad;
  for (Node& node : graph.nodes) {
    Node* data_grad = node.op == &batch_norm_grad_op ? data_grad_for(graph, node) : nullptr;
    if (data_grad == nullptr || !chosen(Convolution::of(graph.problem(*data_grad)))) continue;
    Node* weight_grad = weight_grad_for(graph, node, *data_grad);
    node.op = &norm_conv_grad_op;
    node.inputs = {data_grad->input(0),    data_grad->input(Weighted::weight),
                   node.input(Slot::x),    node.input(Slot::weight),
                   node.input(Slot::bias), node.input(Slot::moments)};
    node.outputs = {node.output(Slot::dx),
                    weight_grad == nullptr ? no_value : weight_grad->output(),
                    node.output(Slot::dweight), node.output(Slot::dbias)};
    *data_grad = {};
    if (weight_grad != nullptr) *weight_grad = {};
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
  // A weight that is computed, or padded, has a gradient that is read before the norm's is due.
  delay_early_readers(graph);
}

}  // namespace convolt
