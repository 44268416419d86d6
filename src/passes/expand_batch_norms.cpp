#include "passes/expand_norms.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/nn/activation.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/tensor/concat.hpp"
#include "passes/formula_writer.hpp"
#include "passes/fusion.hpp"
#include "passes/region.hpp"

namespace convolt {
namespace {

class Expander {
 public:
  explicit Expander(Graph& graph)
      : graph_(graph), old_(std::exchange(graph.nodes, {})), readers_(graph.values.size()) {
    for (const Node& node : old_) {
      for (const ValueId input : node.inputs) {
        if (input != no_value) readers_[input].push_back(&node);
      }
    }
  }

  void run() {
    for (const Node& node : old_) {
      if (node.op == &batch_norm_grad_op && moments_.contains(node.input(BatchNormGrad::moments))) {
        expand_gradient(node);
      } else if ((node.op == &batch_norm_op || node.op == &batch_norm_inference_op) && pays(node)) {
        expand(node);
      } else {
        graph_.nodes.push_back(node);
      }
    }
  }

 private:
  struct Moments {
    ValueId mean = no_value;
    ValueId inverse_std = no_value;
  };

  bool pays(const Node& norm) const {
    const Activation activation = Activation::of(norm.attrs);
    if (const ValueId moments = norm.output(BatchNorm::moments); moments != no_value) {
      // The gradient would need y, and would take a third pass.
      if (norm.input(BatchNorm::residual) != no_value && !activation.is_none()) return false;
      const auto is_plain = [](const Node* reader) { return reader->op == &batch_norm_grad_op; };
      if (!std::ranges::all_of(readers_[moments], is_plain)) return false;
    }
    const auto could_join = [&](const Node* reader) {
      return reader->segment == norm.segment &&
             (reader->op == &concat_op || Region::of(graph_, *reader));
    };
    return !activation.is_common() || std::ranges::any_of(readers_[norm.output()], could_join);
  }

  void expand(const Node& norm) {
    const ValueId x = norm.input(BatchNorm::x);
    const ValueId weight = norm.input(BatchNorm::weight);
    Moments m{norm.input(BatchNorm::running_mean)};
    if (norm.op == &batch_norm_op) {
      m = {graph_.add_value(graph_.type(weight)), graph_.add_value(graph_.type(weight))};
      moments_[norm.output(BatchNorm::moments)] = m;
      const ValueId sums = norm.input(BatchNorm::sums);
      Attrs attrs = norm.attrs.get<NormSettings>();
      attrs.set(BatchRows{graph_.type(x).extents().rows()});
      graph_.nodes.push_back(
          {&batch_statistics_op,
           attrs,
           {sums == no_value ? x : no_value, sums, norm.input(BatchNorm::running_mean),
            norm.input(BatchNorm::running_var)},
           {m.mean, m.inverse_std, norm.output(BatchNorm::new_mean),
            norm.output(BatchNorm::new_var)},
           norm.segment,
           norm.layer});
    }
    const ValueId bias = norm.input(BatchNorm::bias);
    const ValueId residual = norm.input(BatchNorm::residual);
    const ValueId variance = norm.input(BatchNorm::running_var);
    FormulaWriter in(graph_, {x, m.mean, m.inverse_std, variance, weight, bias, residual});
    const Term inverse_std = norm.op == &batch_norm_op
                                 ? in[m.inverse_std]
                                 : term::rsqrt(in[variance] + norm.attrs.get<NormSettings>().eps);
    const Term normal = (in[x] - in[m.mean]) * (in[weight] * inverse_std) + in[bias];
    const Term y = Activation::of(norm.attrs).formula(in.plus(normal, residual));
    graph_.nodes.push_back(in.finish(norm, fused_name(norm), {y}, {norm.output()}));
  }

  /// With g the gradient of what the activation read, the first formula sums g and g × the
  /// normalised x. The second takes their share out of g.
  void expand_gradient(const Node& node) {
    using Slot = BatchNormGrad;
    const Moments m = moments_.at(node.input(Slot::moments));
    const ValueId dweight = node.output(Slot::dweight);
    const ValueId dbias = node.output(Slot::dbias);
    ValueIds values = node.inputs;
    values.insert(values.end(), {m.mean, m.inverse_std, dweight, dbias});
    FormulaWriter in(graph_, values);

    const Activation activation = Activation::of(node.attrs);
    const Term centred = in[node.input(Slot::x)] - in[m.mean];
    const Term scale = in[node.input(Slot::weight)] * in[m.inverse_std];
    const Term normal = centred * scale + in[node.input(Slot::bias)];
    const Term g = activation.gradient_formula(
        in.plus(in[node.input(Slot::dy)], node.input(Slot::more_dy)),
        activation.is_monotonic() ? activation.formula(normal) : normal);
    graph_.nodes.push_back(in.finish(node, fused_name(node) + "+sums",
                                     {g * centred * in[m.inverse_std], g}, {dweight, dbias}));
    if (node.output(Slot::dx) == no_value) return;

    const auto rows = static_cast<double>(graph_.type(node.input(Slot::x)).extents().rows());
    const Term share = scale * (-1 / rows);
    const Term dx =
        scale * g + (centred * (in[dweight] * in[m.inverse_std] * share) + in[dbias] * share);
    graph_.nodes.push_back(in.finish(node, fused_name(node), {dx}, {node.output(Slot::dx)}));
  }

  Graph& graph_;
  const std::vector<Node> old_;
  std::vector<std::vector<const Node*>> readers_;  ///< By value.
  std::map<ValueId, Moments> moments_;             ///< By the value that held both.
};

}  // namespace

void expand_batch_norms(Graph& graph) { Expander(graph).run(); }

}  // namespace convolt
