#include <map>
#include <utility>

#include "ops/nn/group_norm.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/expand_norms.hpp"
#include "passes/formula_writer.hpp"

namespace convolt {
namespace {

using namespace term;

/// For each channel of each example, those of its group. The mean is pivot + offset.
struct Moments {
  ValueId pivot, offset, inverse_std;

  Term normalized(FormulaWriter& in, ValueId x) const {
    return (in[x] - in[pivot] - in[offset]) * in[inverse_std];
  }
};

/// Adds the nodes that stand for one norm or one gradient.
class Expansion {
 public:
  Expansion(Graph& graph, const Node& node)
      : graph_(graph),
        node_(node),
        x_(graph.type(node.input())),
        settings_(node.attrs.get<GroupNormSettings>()),
        share_(1 / static_cast<double>(x_.extents().positions)) {}

  Moments forward() {
    const ValueId x = node_.input(GroupNorm::x);
    const ValueId first = first_pixel(x);
    FormulaWriter shifted(graph_, {x, first});
    const Term step = shifted[x] - shifted[first];
    const ValueIds sums = add(shifted, "group_norm+sums", {step, step * step}, by_channel());

    const ValueIds parts = reshaped({first, sums[0], sums[1]}, by_group());
    FormulaWriter part(graph_, parts);
    const Term pivot = max_channels(part[parts[0]]);
    const Term own_mean = part[parts[1]] * share_;
    const Term own_offset = part[parts[0]] - pivot + own_mean;
    const Term offset = mean_channels(own_offset);
    const Term variance = mean_channels(part[parts[2]] * share_ - own_mean * own_mean +
                                        (own_offset - offset) * (own_offset - offset));
    const Term inverse_std = rsqrt(if_less(variance, 0, 0, variance) + settings_.eps);
    const ValueIds found = reshaped(
        add(part, "group_norm+moments", {pivot, offset, inverse_std}, by_group()), by_channel());

    const Moments m{found[0], found[1], found[2]};
    const ValueId weight = node_.input(GroupNorm::weight);
    const ValueId bias = node_.input(GroupNorm::bias);
    FormulaWriter in(graph_, {x, m.pivot, m.offset, m.inverse_std, weight, bias});
    graph_.nodes.push_back(in.finish(
        node_, "group_norm", {m.normalized(in, x) * in[weight] + in[bias]}, {node_.output()}));
    return m;
  }

  void backward(const Moments& m) {
    using Slot = GroupNormGrad;
    const ValueId dy = node_.input(Slot::dy);
    const ValueId x = node_.input(Slot::x);
    const ValueId weight = node_.input(Slot::weight);
    FormulaWriter all(graph_, {dy, x, m.pivot, m.offset, m.inverse_std});
    const ValueIds sums =
        add(all, "group_norm_grad+sums", {all[dy], all[dy] * m.normalized(all, x)}, by_channel());

    FormulaWriter own(graph_, {sums[0], sums[1], weight});
    const ValueIds weighted{new_value(by_channel()), new_value(by_channel())};
    graph_.nodes.push_back(own.finish(
        node_, "group_norm_grad+weights",
        {own[sums[0]] * own[weight], own[sums[1]] * own[weight], own[sums[0]], own[sums[1]]},
        {weighted[0], weighted[1], node_.output(Slot::dbias), node_.output(Slot::dweight)}));

    const ValueIds parts = reshaped(weighted, by_group());
    FormulaWriter part(graph_, parts);
    const Terms group_means{mean_channels(part[parts[0]]) * share_,
                            mean_channels(part[parts[1]]) * share_};
    const ValueIds means =
        reshaped(add(part, "group_norm_grad+means", group_means, by_group()), by_channel());

    FormulaWriter in(graph_, {dy, x, m.pivot, m.offset, m.inverse_std, weight, means[0], means[1]});
    const Term dx = in[m.inverse_std] *
                    (in[weight] * in[dy] - in[means[0]] - m.normalized(in, x) * in[means[1]]);
    graph_.nodes.push_back(in.finish(node_, "group_norm_grad", {dx}, {node_.output(Slot::dx)}));
  }

 private:
  Shape by_channel() const { return {x_.shape[0], x_.shape[1]}; }

  /// Each group is an example.
  Shape by_group() const {
    return {x_.shape[0] * settings_.groups, x_.shape[1] / settings_.groups};
  }

  ValueId new_value(const Shape& shape) {
    return graph_.add_value({statistics_type(x_.dtype), shape});
  }

  ValueIds add(FormulaWriter& writer, std::string name, const Terms& results, const Shape& shape) {
    ValueIds outputs(results.size());
    for (ValueId& output : outputs) output = new_value(shape);
    graph_.nodes.push_back(writer.finish(node_, std::move(name), results, outputs));
    return outputs;
  }

  ValueId add(const OpDef& op, Attrs attrs, ValueId input, const Shape& shape) {
    const ValueId output = graph_.add_value(graph_.type(input).with(shape));
    graph_.nodes.push_back({&op, std::move(attrs), {input}, {output}, node_.segment, node_.layer});
    return output;
  }

  ValueIds reshaped(ValueIds values, const Shape& shape) {
    for (ValueId& value : values)
      value = add(reshape_op, ReshapeSettings{without_batch(shape)}, value, shape);
    return values;
  }

  /// An average over one pixel picks it.
  ValueId first_pixel(ValueId x) {
    if (x_.rank() == 2) return x;
    Window window{.rank = x_.rank() - 2};
    for (int i = 0; i < window.rank; ++i)
      window.axis(i) = {.in = x_.shape[2 + i], .stride = x_.shape[2 + i]};
    return add(avg_pool_op, PoolSettings{window}, x, window.output_shape(x_.shape[0], x_.shape[1]));
  }

  Graph& graph_;
  const Node& node_;
  TensorType x_;
  GroupNormSettings settings_;
  double share_;  ///< Of one position in a channel.
};

}  // namespace

void expand_group_norms(Graph& graph) {
  std::map<ValueId, Moments> moments;
  for (const Node& node : std::exchange(graph.nodes, {})) {
    // A pooling has at most three spatial axes.
    const bool fits = graph.type(node.input()).rank() <= 5;
    if (node.op == &group_norm_op && fits) {
      moments.emplace(node.output(GroupNorm::moments), Expansion(graph, node).forward());
    } else if (node.op == &group_norm_grad_op && fits) {
      Expansion(graph, node).backward(moments.at(node.input(GroupNormGrad::moments)));
    } else {
      graph.nodes.push_back(node);
    }
  }
}

}  // namespace convolt
