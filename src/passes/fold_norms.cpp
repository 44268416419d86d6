#include "passes/fold_norms.hpp"

#include <algorithm>

#include "ops/nn/batch_norm.hpp"
#include "ops/nn/conv_norm.hpp"
#include "ops/nn/covariance.hpp"
#include "ops/nn/mask.hpp"
#include "ops/nn/pool.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

bool is_strided(const Convolution& conv) { return conv.window.inputs() != conv.window.outputs(); }

bool can_fold(const Graph& graph, const Node& conv_node, const Node& norm) {
  if (conv_node.op != &conv_op || conv_node.input(Weighted::residual) != no_value) return false;
  if (!Activation::of(conv_node.attrs).is_none()) return false;
  if (!Activation::of(norm.attrs).is_clamp()) return false;
  if (!has_one_reader(graph, conv_node.output())) return false;
  const Convolution conv = Convolution::of(graph.problem(conv_node));
  const auto reads_one_pixel = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.before == 0 && axis.after == 0;
  };
  return conv.groups == 1 && std::ranges::all_of(conv.window.axes(), reads_one_pixel) &&
         conv.x.shape[1] % 8 == 0 && conv.y.shape[1] % 8 == 0;
}

/// Appends the nodes that replace the two.
void add_folded(Graph& graph, const Node& conv_node, const Node& norm, std::vector<Node>& nodes) {
  const Convolution conv = Convolution::of(graph.problem(conv_node));
  const int64_t in = conv.x.shape[1];
  const int64_t out = conv.y.shape[1];
  const auto add = [&](const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
                       std::vector<ValueId> outputs) {
    nodes.push_back({&op, std::move(attrs), std::move(inputs), std::move(outputs), norm.segment,
                     conv_node.layer});
  };
  const auto statistic = [&](Shape shape) {
    return graph.add_value({statistics_type(conv.x.dtype), std::move(shape)});
  };

  ValueId x = conv_node.input(Weighted::x);
  if (is_strided(conv)) {
    // An average over one pixel picks those that the convolution reads.
    x = graph.add_value(conv.x.with(conv.window.output_shape(conv.x.shape[0], in)));
    add(avg_pool_op, PoolSettings{conv.window}, {conv_node.input(Weighted::x)}, {x});
  }
  // Several convolutions may read the same x.
  const auto has_moments = [&](const Node& node) {
    return node.op == &covariance_op && node.input() == x;
  };
  if (std::ranges::none_of(nodes, has_moments)) {
    add(covariance_op, {}, {x}, {statistic({in, in}), statistic({in})});
  }
  const Node moments = *std::ranges::find_if(nodes, has_moments);
  const bool clamps = !Activation::of(norm.attrs).is_none();
  add(conv_norm_op, norm.attrs,
      {x, conv_node.input(Weighted::weight), conv_node.input(Weighted::bias),
       norm.input(BatchNorm::residual), norm.input(BatchNorm::weight), norm.input(BatchNorm::bias),
       norm.input(BatchNorm::running_mean), norm.input(BatchNorm::running_var),
       moments.output(Covariance::matrix), moments.output(Covariance::mean)},
      {norm.output(), statistic({out}), statistic({out, in}), norm.output(BatchNorm::new_mean),
       norm.output(BatchNorm::new_var), clamps ? graph.add_value(mask_type(conv.y)) : no_value});
}

}  // namespace

bool folding_pays(const Convolution& conv) {
  if (size_of(conv.x.dtype) != 2 || conv.y.shape[1] < conv.x.shape[1]) return false;
  const auto rows = static_cast<double>(conv.y.extents().rows());
  const auto in = static_cast<double>(conv.x.shape[1]);
  const auto out = static_cast<double>(conv.y.shape[1]);
  // A step passes over the output some six times less, and over the input twice more; four times
  // if it has to pick the pixels first.
  const double saved = 2 * rows * (6 * out - (is_strided(conv) ? 4 : 2) * in);
  // The rest is counted in the bytes that an H100 moves in the same time.
  const double launches = 64e6;
  const double large_products = rows * in * (0.012 * out + 0.02 * in);
  const double small_products = 0.4 * out * in * in;
  return saved > launches + large_products + small_products;
}

void fold_norms(Graph& graph, const std::function<bool(const Convolution&)>& chosen) {
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const auto makes_input = [&](const Node& other) { return other.output() == node.input(); };
    const auto conv =
        node.op == &batch_norm_op ? std::ranges::find_if(nodes, makes_input) : nodes.end();
    if (conv == nodes.end() || !can_fold(graph, *conv, node) ||
        !chosen(Convolution::of(graph.problem(*conv)))) {
      nodes.push_back(node);
      continue;
    }
    const Node conv_node = std::move(*conv);
    nodes.erase(conv);
    add_folded(graph, conv_node, node, nodes);
  }
  graph.nodes = std::move(nodes);
}

}  // namespace convolt
