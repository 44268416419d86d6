#include "passes/fusion.hpp"

#include <algorithm>
#include <optional>

#include "ops/activation.hpp"
#include "ops/batch_norm.hpp"
#include "ops/conv.hpp"
#include "ops/fold_batch_norm.hpp"
#include "ops/join.hpp"
#include "ops/linear.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

/// `reader` alone reads the first output of `anchor`, through input `slot`.
struct Match {
  Graph& graph;
  const Node& anchor;
  const Node& reader;
  int slot;
  bool training;
  std::vector<Node>& setup;  ///< For nodes that derive constants from the weights.
};

/// The node that replaces both, if the rule fits.
using Rule = std::optional<Node> (*)(const Match&);

bool is_weighted(const Node& node) { return node.op == &conv_op || node.op == &linear_op; }

bool is_norm(const Node& node) {
  return node.op == &batch_norm_op || node.op == &batch_norm_inference_op;
}

bool has_activation(const Node& node) { return !Activation::of(node.attrs).is_none(); }

bool has_residual(const Node& node) {
  return (is_norm(node) && node.input(BatchNorm::residual) != no_value) ||
         (is_weighted(node) && node.input(Weighted::residual) != no_value);
}

bool has_epilogue(const Node& node) { return has_activation(node) || has_residual(node); }

/// The anchor, writing the reader's result.
Node extended(const Match& match) {
  Node node = match.anchor;
  node.set_output(0, match.reader.output());
  return node;
}

std::optional<Node> absorb_activation(const Match& match) {
  const Node& anchor = match.anchor;
  if (match.reader.op != &activation_op || has_activation(anchor)) return {};
  if (!is_weighted(anchor) && !is_norm(anchor) && anchor.op != &add_op) return {};
  // The activation's input is no longer stored. Batch norm can compute it again from its own.
  const bool recomputes = is_norm(anchor) && !has_residual(anchor);
  if (match.training && !recomputes && !Activation::of(match.reader.attrs).is_monotonic()) {
    return {};
  }
  Node node = extended(match);
  node.attrs.merge(match.reader.attrs);
  return node;
}

std::optional<Node> absorb_sum(const Match& match, int residual_slot) {
  if (match.reader.op != &add_op || has_epilogue(match.anchor)) return {};
  Node node = extended(match);
  node.set_input(residual_slot, match.reader.input(1 - match.slot));
  node.attrs.merge(match.reader.attrs);
  return node;
}

std::optional<Node> norm_residual(const Match& match) {
  if (!is_norm(match.anchor)) return {};
  return absorb_sum(match, BatchNorm::residual);
}

std::optional<Node> conv_residual(const Match& match) {
  if (match.anchor.op != &conv_op || match.training) return {};
  return absorb_sum(match, Weighted::residual);
}

std::optional<Node> fold_batch_norm(const Match& match) {
  const Node& norm = match.reader;
  if (norm.op != &batch_norm_inference_op || match.slot != BatchNorm::x || has_epilogue(norm)) {
    return {};
  }
  if (!is_weighted(match.anchor) || has_epilogue(match.anchor)) return {};
  Node node = extended(match);
  const TensorType type = match.graph.type(node.input(Weighted::weight));
  const ValueId weight = match.graph.add_value(type);
  const ValueId bias = match.graph.add_value(type.with(Shape{type.shape[0]}));
  match.setup.push_back({&fold_batch_norm_op,
                         norm.attrs,
                         {node.input(Weighted::weight), node.input(Weighted::bias),
                          norm.input(BatchNorm::weight), norm.input(BatchNorm::bias),
                          norm.input(BatchNorm::running_mean), norm.input(BatchNorm::running_var)},
                         {weight, bias},
                         Segment::setup,
                         norm.layer});
  node.set_input(Weighted::weight, weight);
  node.set_input(Weighted::bias, bias);
  return node;
}

std::optional<Node> gradient_sum(const Match& match) {
  Node node = match.reader;
  if (match.anchor.op != &add_op || node.op != &batch_norm_grad_op ||
      match.slot != BatchNormGrad::dy || node.input(BatchNormGrad::more_dy) != no_value) {
    return {};
  }
  node.set_input(BatchNormGrad::dy, match.anchor.input(0));
  node.set_input(BatchNormGrad::more_dy, match.anchor.input(1));
  return node;
}

Rule rule_for(Fusion fusion) {
  switch (fusion) {
    case Fusion::activation: return absorb_activation;
    case Fusion::norm_residual: return norm_residual;
    case Fusion::conv_residual: return conv_residual;
    case Fusion::fold_batch_norm: return fold_batch_norm;
    case Fusion::gradient_sum: return gradient_sum;
  }
  return nullptr;
}

/// Walks the nodes in order, letting each absorb an earlier one. The merged node stands in the
/// reader's place, where all of its inputs exist, and may be an anchor again.
class Matcher {
 public:
  Matcher(Graph& graph, const std::vector<Fusion>& rules, bool training)
      : graph_(graph),
        rules_(rules),
        training_(training),
        readers_(graph.values.size()),
        maker_(graph.values.size(), nullptr) {
    for (const Node& node : graph.nodes) {
      for (const ValueId input : node.inputs) {
        if (input != no_value) ++readers_[input];
      }
    }
  }

  void run() {
    for (Node& node : graph_.nodes) {
      absorb_into(node);
      if (node.output() != no_value) maker_[node.output()] = &node;
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.op == nullptr; });
    graph_.nodes.insert(graph_.nodes.end(), setup_.begin(), setup_.end());
    sort_by_segment(graph_);
  }

 private:
  void absorb_into(Node& reader) {
    // Last input first: in a residual block that is the branch that ends last.
    for (auto slot = static_cast<int>(reader.inputs.size()) - 1; slot >= 0; --slot) {
      const ValueId value = reader.input(slot);
      if (value == no_value || readers_[value] != 1 || graph_.values[value].is_bound()) continue;
      Node* anchor = maker_[value];
      if (anchor == nullptr || anchor->segment != reader.segment) continue;
      for (const Fusion fusion : rules_) {
        if (auto merged = rule_for(fusion)({graph_, *anchor, reader, slot, training_, setup_})) {
          reader = std::move(*merged);
          anchor->op = nullptr;
          return;
        }
      }
    }
  }

  Graph& graph_;
  const std::vector<Fusion>& rules_;
  bool training_;
  std::vector<int> readers_;
  std::vector<Node*> maker_;
  std::vector<Node> setup_;
};

}  // namespace

void fuse(Graph& graph, const std::vector<Fusion>& rules, bool training) {
  Matcher(graph, rules, training).run();
}

std::string fused_name(const Node& node) {
  std::string activation(Activation::of(node.attrs).name());
  if (node.op == &activation_op) return activation;
  if (node.op == &activation_grad_op) {
    return activation + (node.output(1) == no_value ? "_grad" : "_grad+channel_sum");
  }
  std::string name(node.op->name);
  if (is_weighted(node) && node.input(Weighted::bias) != no_value) name += "+bias";
  if (has_residual(node)) name += "+add";
  if (has_activation(node)) name += "+" + activation;
  return name;
}

}  // namespace convolt
