#include "passes/pad_channels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "ops/formula/formula.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "ops/nn/dropout.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/add.hpp"
#include "ops/tensor/multiply.hpp"
#include "ops/tensor/pad_or_crop.hpp"
#include "ops/tensor/resample.hpp"
#include "ops/tensor/scale.hpp"
#include "passes/node_order.hpp"

namespace convolt {
namespace {

/// Fewer are those of an image, for which there are special kernels.
constexpr int64_t fewest_padded_inputs = 5;

/// Whole tiles are better still, if they cost little more.
int64_t padded_count(int64_t channels) {
  if (channels % 8 == 0) return channels;
  for (const int64_t multiple : {64, 32, 16}) {
    if (12 * round_up(channels, multiple) <= 13 * channels) return round_up(channels, multiple);
  }
  return round_up(channels, 8);
}

bool is_product(const Node& node) {
  return node.op == &linear_op || ((node.op == &conv_op || node.op == &conv_data_grad_op) &&
                                   node.attrs.get<ConvSettings>().groups == 1);
}

bool may_overflow(const Instruction& instruction) {
  constexpr std::array risky{Primitive::exp,      Primitive::expm1, Primitive::log,
                             Primitive::sqrt,     Primitive::rsqrt, Primitive::divide,
                             Primitive::remainder};
  return std::ranges::count(risky, instruction.primitive) > 0;
}

/// Whether each channel is computed by itself, and zeros give finite values and gradients.
bool carries_padding(const Problem& problem) {
  if (problem.is(formula_op)) {
    const Formula formula = problem.attrs.get<Formula>();
    return !formula.knows_channels() && std::ranges::none_of(formula.instructions, may_overflow);
  }
  if (problem.is(batch_norm_op) || problem.is(batch_norm_inference_op))
    return problem.attrs.get<NormSettings>().eps > 1e-30;
  if (problem.is(conv_op)) {
    const int64_t groups = problem.attrs.get<ConvSettings>().groups;
    return groups == problem.input().shape[1] && groups == problem.output().shape[1];
  }
  if (problem.is(resample_op)) return std::isfinite(problem.attrs.get<ResampleSettings>().filling);
  if (problem.is(max_pool_op)) {
    // A dilated window may hold nothing but its own padding, which is -inf.
    const Ints dilations = problem.attrs.get<PoolSettings>().window.each(&WindowAxis::dilation);
    return std::ranges::max(dilations) == 1;
  }
  const std::array others{&activation_op, &add_op,      &add_bias_op, &avg_pool_op,
                          &dropout_op,    &multiply_op, &scale_op};
  return std::ranges::count(others, problem.op) > 0;
}

/// As a segmenter does with its scores. Those are better cropped while they are small.
bool enlarges_greatly(const Problem& problem) {
  return problem.is(resample_op) && problem.output().size() >= 16 * problem.input().size();
}

class Padder {
 public:
  Padder(Graph& graph, bool training)
      : graph_(graph), training_(training), writers_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != no_value) ++writers_[output];
      }
    }
  }

  void run(const ValueIds& kept, const std::function<bool(const Problem&)>& chosen) {
    for (Node node : std::exchange(graph_.nodes, {})) {
      const Node original = node;
      const bool is_fed = std::ranges::any_of(
          node.inputs, [&](ValueId value) { return made_wide_.contains(value); });
      if (node.segment == Segment::forward && is_product(node)) {
        widen_product(node, chosen(graph_.problem(node)));
      } else if (node.segment == Segment::forward && is_fed && !shares_statistics(node) &&
                 carries_padding(graph_.problem(node)) && !enlarges_greatly(graph_.problem(node))) {
        widen_channels(node);
      }
      graph_.nodes.push_back(node);
      if (node.output() == original.output()) continue;
      made_wide_[original.output()] = node.output();
      add_copy(node.output(), original.output(), node);
    }
    // Rewrite may still move a norm, but not to the end of its segment.
    graph_.nodes.insert(graph_.nodes.end(), write_backs_.begin(), write_backs_.end());
    sort_by_segment(graph_);
    drop_unread_crops(kept);
  }

 private:
  /// Another norm would miss what this one does to a padded copy of them.
  bool shares_statistics(const Node& node) const {
    return std::ranges::any_of(
        node.outputs, [&](ValueId value) { return value != no_value && writers_[value] > 1; });
  }

  void add_copy(ValueId from, ValueId to, const Node& source) {
    const bool is_constant = !training_ && graph_.values[from].is_bound();
    graph_.nodes.push_back({&pad_or_crop_op,
                            {},
                            {from},
                            {to},
                            is_constant ? Segment::setup : Segment::forward,
                            source.layer});
  }

  /// Lets an input have another shape.
  void widen_input(Node& node, int slot, const Shape& shape) {
    const ValueId value = node.input(slot);
    if (value == no_value || graph_.type(value).shape == shape) return;
    const auto made = made_wide_.find(value);
    if (made != made_wide_.end() && graph_.type(made->second).shape == shape)
      return node.set_input(slot, made->second);
    const auto [copy, is_new] = copies_.try_emplace({value, shape});
    if (is_new) {
      copy->second = graph_.add_value(graph_.type(value).with(shape));
      add_copy(value, copy->second, node);
    }
    node.set_input(slot, copy->second);
  }

  Shape with_size(ValueId value, int axis, int64_t size) const {
    Shape shape = graph_.type(value).shape;
    shape[axis] = size;
    return shape;
  }

  void widen_output(Node& node, int slot, int64_t channels) {
    const ValueId value = node.output(slot);
    if (value == no_value || graph_.type(value).shape[1] == channels) return;
    node.set_output(slot, graph_.add_value(graph_.type(value).with(with_size(value, 1, channels))));
  }

  void widen_product(Node& node, bool is_chosen) {
    int64_t in = graph_.type(node.input()).shape[1];
    int64_t out = graph_.type(node.output()).shape[1];
    if (made_wide_.contains(node.input()) || (is_chosen && in >= fewest_padded_inputs))
      in = padded_count(in);
    if (is_chosen) out = padded_count(out);
    const bool is_transposed = node.op == &conv_data_grad_op;
    Shape weight = with_size(node.input(Weighted::weight), 0, is_transposed ? in : out);
    weight[1] = is_transposed ? out : in;
    widen_input(node, Weighted::x, with_size(node.input(), 1, in));
    widen_input(node, Weighted::weight, weight);
    widen_input(node, Weighted::bias, {out});
    widen_output(node, 0, out);
  }

  void widen_channels(Node& node) {
    const int64_t channels = graph_.type(node.output()).shape[1];
    const int64_t wide = padded_count(channels);
    const auto is_repeated = [&](ValueId value) {
      return made_wide_.contains(value) && graph_.type(value).shape[1] != channels;
    };
    // A padded value no longer stands for a single channel that is repeated.
    if (channels == 1 || std::ranges::any_of(node.inputs, is_repeated)) return;
    const Node original = node;
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      if (node.input(slot) == no_value || !is_floating(graph_.type(node.input(slot)).dtype))
        continue;
      const Shape shape = graph_.type(node.input(slot)).shape;
      const int axis =
          shape.size() == 1 || (node.op == &conv_op && slot == Weighted::weight) ? 0 : 1;
      if (shape[axis] == channels) widen_input(node, slot, with_size(node.input(slot), axis, wide));
    }
    for (int slot = 0; slot < std::ssize(node.outputs); ++slot) {
      const ValueId value = node.output(slot);
      const auto input = std::ranges::find(original.inputs, value);
      if (value == no_value || input == original.inputs.end()) {
        widen_output(node, slot, wide);
        continue;
      }
      node.set_output(slot, node.inputs[input - original.inputs.begin()]);
      write_backs_.push_back(
          {&pad_or_crop_op, {}, {node.output(slot)}, {value}, node.segment, node.layer});
    }
    if (node.op == &conv_op)
      node.attrs.set(ConvSettings{node.attrs.get<ConvSettings>().window, wide});
    if (node.op == &dropout_op) {
      DropoutSettings settings = node.attrs.get<DropoutSettings>();
      settings.channels = channels;
      node.attrs.set(settings);
    }
  }

  void drop_unread_crops(const ValueIds& kept) {
    std::vector<bool> is_read(graph_.values.size());
    for (const ValueId value : kept) is_read[value] = true;
    for (const Node& node : graph_.nodes) {
      for (const ValueId input : node.inputs) {
        if (input != no_value) is_read[input] = true;
      }
    }
    std::erase_if(graph_.nodes, [&](const Node& node) {
      return node.op == &pad_or_crop_op && !is_read[node.output()] &&
             !graph_.values[node.output()].is_bound();
    });
  }

  Graph& graph_;
  bool training_;
  std::vector<int> writers_;              ///< By value.
  std::map<ValueId, ValueId> made_wide_;  ///< The values whose makers now write padded ones.
  std::map<std::pair<ValueId, Shape>, ValueId> copies_;
  std::vector<Node> write_backs_;  ///< Of running statistics.
};

}  // namespace

bool padding_pays(const Problem& product) {
  const std::size_t bytes = product.input().bytes() + product.output().bytes();
  return size_of(product.output().dtype) == 2 &&
         (product.flops() >= 500'000'000 || bytes >= 8 << 20);
}

void pad_channels(Graph& graph, const ValueIds& kept, bool training,
                  const std::function<bool(const Problem&)>& chosen) {
  Padder(graph, training).run(kept, chosen);
}

}  // namespace convolt
