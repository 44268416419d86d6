#include "passes/fusion.hpp"

#include <algorithm>
#include <optional>

#include "ir/formula.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_norm.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/expand_depthwise.hpp"
#include "ops/nn/fold_batch_norm.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/mask.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/add.hpp"
#include "passes/node_order.hpp"

namespace convolt {
namespace {

/// `reader` alone reads the first output of `anchor`, through input `slot`.
struct Match {
  Graph& graph;
  Node& anchor;
  const Node& reader;
  int slot;
  bool training;
  std::vector<Node>& setup;  ///< For nodes that derive constants from the weights.
};

/// The node that replaces the reader, if the rule fits. The anchor goes too, unless that node still
/// reads it.
using Rule = std::optional<Node> (*)(const Match&);

bool is_weighted(const Node& node) { return node.op == &conv_op || node.op == &linear_op; }

bool is_norm(const Node& node) {
  return node.op == &batch_norm_op || node.op == &batch_norm_inference_op;
}

bool has_activation(const Node& node) { return !Activation::of(node.attrs).is_none(); }

bool has_residual(const Node& node) {
  return (node.op == &masked_data_grad_op && node.input(MaskedDataGrad::more_dx) != no_value) ||
         (node.op == &conv_norm_op && node.input(ConvNorm::residual) != no_value) ||
         (is_norm(node) && node.input(BatchNorm::residual) != no_value) ||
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
  const bool pools = anchor.op == &conv_pool_op;
  if (!is_weighted(anchor) && !is_norm(anchor) && anchor.op != &add_op && !pools) return {};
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

/// Where no window of the pooling reads the last rows or columns, less padding leaves them out.
void drop_unpooled_edges(Attrs& attrs) {
  auto conv = attrs.get<ConvSettings>();
  auto pool = attrs.get<PoolSettings>();
  for (int i = 0; i < conv.window.rank; ++i) {
    WindowAxis& made = conv.window.axis(i);
    WindowAxis& read = pool.window.axis(i);
    const int64_t unread = read.in - 1 - read.source(read.out - 1, read.kernel - 1);
    const int64_t dropped = std::clamp<int64_t>(unread, 0, made.after / made.stride);
    made.after -= dropped * made.stride;
    read.in = made.out -= dropped;
  }
  attrs.set(conv);
  attrs.set(pool);
}

std::optional<Node> conv_pool(const Match& match) {
  const Node& conv = match.anchor;
  const Node& pool = match.reader;
  if (conv.op != &conv_op || pool.op != &max_pool_op || has_residual(conv)) return {};
  // The activation moves behind the maximum.
  if (!Activation::of(conv.attrs).is_monotonic()) return {};
  // A dilated window may hold nothing but padding, and its -inf must stay as it is.
  for (const WindowAxis& axis : pool.attrs.get<PoolSettings>().window.axes()) {
    if (axis.dilation > axis.in) return {};
  }
  Node node = conv;
  node.op = &conv_pool_op;
  node.attrs.merge(pool.attrs);
  drop_unpooled_edges(node.attrs);
  node.outputs = pool.outputs;
  return node;
}

bool is_16_bit(const TensorType& type) { return size_of(type.dtype) == 2; }

std::optional<Node> passed_bits(const Match& match) {
  const TensorType y = match.graph.type(match.anchor.output());
  if (match.anchor.op != &batch_norm_op || !has_residual(match.anchor)) return {};
  if (!Activation::of(match.reader.attrs).is_clamp() || !is_16_bit(y) || y.shape[1] % 8 != 0) {
    return {};
  }
  std::optional<Node> node = absorb_activation(match);
  if (!node) return {};
  node->set_output(BatchNorm::passed, match.graph.add_value(mask_type(y)));
  return node;
}

/// A variance from plain float32 sums is as good as 16-bit values are, but no better.
std::optional<Node> conv_sums(const Match& match) {
  const TensorType y = match.graph.type(match.anchor.output());
  if (match.anchor.op != &conv_op || has_epilogue(match.anchor) || !is_16_bit(y)) return {};
  if (match.anchor.input(Weighted::bias) != no_value) return {};  // It may dwarf the deviation.
  if (match.reader.op != &batch_norm_op || match.slot != BatchNorm::x) return {};
  const ValueId sums = match.graph.add_value({DType::f32, {2, y.shape[1]}});
  match.anchor.set_output(Conv::sums, sums);
  Node node = match.reader;
  node.set_input(BatchNorm::sums, sums);
  return node;
}

std::optional<Node> gradient_mask(const Match& match) {
  Node node = match.reader;
  if (node.op != &masked_sum_op || match.slot == MaskedSum::mask) return {};
  if (match.anchor.op == &add_op && node.input(MaskedSum::more_dy) == no_value) {
    node.set_input(MaskedSum::dy, match.anchor.input(0));
    node.set_input(MaskedSum::more_dy, match.anchor.input(1));
    return node;
  }
  if (match.anchor.op != &conv_data_grad_op) return {};
  const ValueId more = node.input(match.slot == MaskedSum::dy ? MaskedSum::more_dy : MaskedSum::dy);
  // Where memory bounds the convolution, and a GPU has kernels of its own for it.
  const Convolution conv = Convolution::of(match.graph.problem(match.anchor));
  const bool pointwise = conv.is_matrix_product() && conv.y.shape[1] % 8 == 0;
  if (!pointwise && !(conv.is_depthwise_3x3() && more == no_value)) return {};
  node = extended(match);
  node.op = &masked_data_grad_op;
  node.set_input(MaskedDataGrad::mask, match.reader.input(MaskedSum::mask));
  node.set_input(MaskedDataGrad::more_dx, more);
  return node;
}

/// A wide tensor that stays in the cache costs less than computing its borders twice.
std::optional<Node> expansion(const Match& match) {
  constexpr std::size_t least_bytes = 8 << 20;
  const Node& first = match.anchor;
  const Node& second = match.reader;
  if (first.op != &conv_op || second.op != &conv_op || match.slot != Weighted::x ||
      has_residual(first) || has_residual(second)) {
    return {};
  }
  const ExpandDepthwise pair{Convolution::of(match.graph.problem(first)),
                             Convolution::of(match.graph.problem(second))};
  const TensorType& wide = pair.expansion.y;
  if (!pair.expansion.is_matrix_product() || wide.shape[1] < 2 * pair.expansion.x.shape[1] ||
      pair.depthwise.groups != wide.shape[1] || pair.depthwise.y.shape[1] != wide.shape[1] ||
      wide.bytes() < least_bytes || !pair.fits_registers()) {
    return {};
  }
  Node node = second;
  node.op = &expand_depthwise_op;
  node.attrs.set(ExpansionSettings{Activation::of(first.attrs)});
  node.set_input(ExpandDepthwise::x, first.input(Weighted::x));
  node.set_input(ExpandDepthwise::expansion_weight, first.input(Weighted::weight));
  node.set_input(ExpandDepthwise::expansion_bias, first.input(Weighted::bias));
  return node;
}

std::optional<Node> never(const Match&) { return {}; }

Rule rule_for(Rewrite fusion) {
  switch (fusion) {
    case Rewrite::activation: return absorb_activation;
    case Rewrite::norm_residual: return norm_residual;
    case Rewrite::conv_residual: return conv_residual;
    case Rewrite::fold_batch_norm: return fold_batch_norm;
    case Rewrite::gradient_sum: return gradient_sum;
    case Rewrite::conv_pool: return conv_pool;
    case Rewrite::passed_bits: return passed_bits;
    case Rewrite::conv_sums: return conv_sums;
    case Rewrite::gradient_mask: return gradient_mask;
    case Rewrite::expansion: return expansion;
    case Rewrite::product_pair:
    case Rewrite::conv_norm:
    case Rewrite::norm_conv_grad:
    case Rewrite::activated_data_grad:
    case Rewrite::regions:
    case Rewrite::inlining:
    case Rewrite::norm_formulas:
    case Rewrite::channel_padding:
    case Rewrite::narrowing:
    case Rewrite::attention:
    case Rewrite::tensor_core_attention: return never;
  }
  return nullptr;
}

/// Walks the nodes in order, letting each absorb an earlier one. The merged node stands in the
/// reader's place, where all of its inputs exist, and may be an anchor again.
class Matcher {
 public:
  Matcher(Graph& graph, const std::vector<Rewrite>& rules, bool training)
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
  /// Norms that share their statistics have to update them in the model's order.
  bool would_pass_a_writer(const Node& anchor, const Node& reader) const {
    return std::ranges::any_of(anchor.outputs, [&](ValueId value) {
      const auto writes = [&](const Node& node) {
        return node.op != nullptr && std::ranges::count(node.outputs, value) > 0;
      };
      return value != no_value && graph_.values[value].is_bound() &&
             std::any_of(&anchor + 1, &reader, writes);
    });
  }

  void absorb_into(Node& reader) {
    // Last input first: in a residual block that is the branch that ends last.
    for (auto slot = static_cast<int>(reader.inputs.size()) - 1; slot >= 0; --slot) {
      const ValueId value = reader.input(slot);
      if (value == no_value || readers_[value] != 1 || graph_.values[value].is_bound()) continue;
      Node* anchor = maker_[value];
      if (anchor == nullptr || anchor->segment != reader.segment) continue;
      // With running statistics, batch norm has a gradient only as it stands.
      const auto is_fixed_norm = [](const Node& node) {
        return node.op == &batch_norm_inference_op;
      };
      if (training_ && (is_fixed_norm(*anchor) || is_fixed_norm(reader))) continue;
      if (would_pass_a_writer(*anchor, reader)) continue;
      for (const Rewrite fusion : rules_) {
        if (auto merged = rule_for(fusion)({graph_, *anchor, reader, slot, training_, setup_})) {
          const bool stays = merged->op == reader.op;
          reader = std::move(*merged);
          if (std::ranges::count(reader.inputs, value) > 0) return;
          anchor->op = nullptr;
          // A reader that is still the same operator may absorb what its new inputs come from.
          if (stays) absorb_into(reader);
          return;
        }
      }
    }
  }

  Graph& graph_;
  const std::vector<Rewrite>& rules_;
  bool training_;
  std::vector<int> readers_;
  std::vector<Node*> maker_;
  std::vector<Node> setup_;
};

}  // namespace

void fuse(Graph& graph, const std::vector<Rewrite>& rules, bool training) {
  // Two convolutions join only once each has taken in its own norm and activation.
  std::vector<Rewrite> first = rules;
  const bool joins = std::erase(first, Rewrite::expansion) > 0 && !training;
  Matcher(graph, first, training).run();
  if (joins) Matcher(graph, {Rewrite::expansion}, training).run();
}

std::string fused_name(const Node& node) {
  if (node.attrs.has<Formula>()) return node.attrs.get<Formula>().name;
  std::string activation(Activation::of(node.attrs).name());
  if (node.op == &activation_op) return activation;
  if (node.op == &activation_grad_op) {
    return activation + (node.output(1) == no_value ? "_grad" : "_grad+per_channel_sum");
  }
  std::string name(node.op->name);
  const bool has_weights = is_weighted(node) || node.op == &conv_pool_op;
  if (has_weights && node.input(Weighted::bias) != no_value) name += "+bias";
  if (has_residual(node)) name += "+add";
  if (has_activation(node)) name += "+" + activation;
  if (node.op == &conv_op && node.output(Conv::sums) != no_value) name += "+sums";
  return name;
}

}  // namespace convolt
