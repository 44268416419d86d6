#include "session/step/step_graph.hpp"

#include <algorithm>
#include "ir/backprop.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/scale.hpp"
#include "passes/autodiff.hpp"
#include "passes/expand_attention.hpp"
#include "passes/fold_norms.hpp"
#include "passes/lower.hpp"
#include "passes/merge_activation_gradients.hpp"
#include "passes/merge_norm_gradients.hpp"
#include "passes/narrow_to_parts.hpp"
#include "passes/node_order.hpp"
#include "passes/pad_channels.hpp"
#include "passes/prune.hpp"
#include "passes/recompute.hpp"
#include "passes/regions.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/update_nodes.hpp"

namespace convolt {
namespace {

/// Puts a training graph together from its parts, in the order of these members.
class Assembler {
 public:
  Assembler(const StepSpec& spec, const Slice& slice, const LoadSettings& settings = {},
            const WarpSettings& warps = {}, std::optional<int64_t> gather = {})
      : spec_(spec), module_(*spec.module), slice_(slice), batch_(graph_, settings, warps, gather) {
    for (const ParameterPlan& plan : plan_parameters(spec)) {
      if (plan.rule) trained_.insert(plan.def.name);
    }
  }

  /// Adds what the Module's values `wanted` need. The backward pass will start from `starts`.
  void forward(const Types& examples, const ValueIds& wanted, const ValueIds& starts) {
    const DType dtype = spec_.target.dtype;
    inputs_ = batch_.inputs(module_, examples, dtype);
    lowered_ = lower(graph_, module_, inputs_, {true, dtype, spec_.fixed_norms});
    const ValueIds results = lowered_values(lowered_, wanted);
    prune(graph_, results);
    if (fuses(Rewrite::narrowing)) narrow_to_parts(graph_, results);
    starts_ = lowered_values(lowered_, starts);
    for (const ValueId start : starts_) gradients_.push_back(graph_.add_value(graph_.type(start)));
  }

  void expose_outputs() {
    for (std::size_t i = 0; i < module_.outputs.size(); ++i) {
      expose(graph_, lowered_[module_.outputs[i].value], binding::output(i), Segment::forward);
    }
  }

  void loss() {
    losses_ = graph_.add_value({DType::f32, {graph_.type(inputs_[0]).shape[0]}}, binding::losses);
    // A rank's loss is the mean over its own examples, so its gradient is weighted by their share.
    ValueIds own = gradients_;
    for (ValueId& gradient : own) {
      if (slice_.is_shared) gradient = graph_.add_value(graph_.type(gradient));
    }
    const LossGraph step{graph_, batch_, spec_.recipe, starts_, own, losses_, trained_, slice_};
    from_loss_ = spec_.objective->add_loss(step);
    for (std::size_t i = 0; slice_.is_shared && i < own.size(); ++i)
      step.add(scale_op, ScaleSettings{slice_.share()}, {own[i]}, {gradients_[i]});
  }

  /// Takes the caller's gradients of the outputs to where the backward pass starts: through the
  /// last node, if the loss includes that.
  void seed() {
    for (std::size_t i = 0; i < module_.outputs.size(); ++i) {
      const ValueId output = lowered_[module_.outputs[i].value];
      const ValueId given =
          graph_.add_value(for_host(graph_.type(output)), binding::output_gradient(i));
      const ValueId doutput =
          output == starts_[i] ? gradients_[i] : graph_.add_value(graph_.type(output));
      graph_.nodes.push_back({&convert_op, {}, {given}, {doutput}, Segment::seed});
      if (output != starts_[i]) seed_through_node(output, doutput, gradients_[i]);
    }
  }

  void backward(bool to_inputs) {
    expand_attention(graph_, spec_.target.rewrites);
    if (fuses(Rewrite::channel_padding)) pad_channels(graph_, starts_, true);
    fuse(graph_, spec_.target.rewrites, true);
    if (fuses(Rewrite::conv_norm)) fold_norms(graph_);
    ValueIds sources;
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      if (trained_.contains(graph_.values[value].binding)) sources.push_back(value);
    }
    const auto parameters = std::ssize(sources);
    if (to_inputs) sources.insert(sources.end(), inputs_.begin(), inputs_.end());
    const ValueIds gradients = differentiate(graph_, starts_, gradients_, sources);
    if (to_inputs)
      set_apart({gradients.begin(), gradients.begin() + parameters},
                {gradients.begin() + parameters, gradients.end()});

    fuse(graph_, spec_.target.rewrites, true);
    if (fuses(Rewrite::norm_conv_grad)) merge_norm_gradients(graph_);
    if (fuses(Rewrite::activated_data_grad)) merge_activation_gradients(graph_);
    fuse_formulas(graph_, spec_.target.rewrites);
    if (spec_.recipe.recompute) recompute(graph_);
  }

  void update(const ParameterLayout& parameters, bool counts_losses) {
    add_update(graph_, spec_, parameters, counts_losses ? losses_ : no_value);
  }

  Graph take() { return std::move(graph_); }

 private:
  bool fuses(Rewrite rule) const { return includes(spec_.target.rewrites, rule); }

  /// The gradient of the node that makes `output` is a single node.
  void seed_through_node(ValueId output, ValueId doutput, ValueId dinput) {
    const Node last =
        *std::ranges::find(graph_.nodes, output, [](const Node& node) { return node.output(); });
    Backprop backprop(graph_, last, {doutput}, {true});
    last.op->gradient(backprop);
    Node& added = graph_.nodes.back();
    added = {added.op, added.attrs, added.inputs, {dinput}, Segment::seed};
  }

  /// Moves what only the inputs' gradients need into a segment of its own.
  void set_apart(ValueIds of_parameters, const ValueIds& of_inputs) {
    of_parameters.insert(of_parameters.end(), from_loss_.begin(), from_loss_.end());
    const std::vector<bool> needed = needed_for(graph_, of_parameters);
    for (std::size_t i = 0; i < needed.size(); ++i) {
      Segment& segment = graph_.nodes[i].segment;
      if (segment == Segment::backward && !needed[i]) segment = Segment::input_gradient;
    }
    for (std::size_t i = 0; i < of_inputs.size(); ++i) {
      if (of_inputs[i] != no_value)
        expose(graph_, of_inputs[i], binding::input_gradient(i), Segment::input_gradient);
    }
    sort_by_segment(graph_);
  }

  const StepSpec& spec_;
  const Module& module_;
  const Slice slice_;
  Graph graph_;
  BatchLoader batch_;
  std::set<std::string> trained_;
  ValueIds inputs_;
  ValueIds lowered_;
  ValueIds starts_;
  ValueIds gradients_;  ///< Of `starts_`.
  ValueId losses_ = no_value;
  ValueIds from_loss_;  ///< The gradients of parameters that the loss makes by itself.
};

}  // namespace

Graph step_graph(const StepSpec& spec, const ParameterLayout& parameters,
                 const TensorType& examples, std::optional<Slice> gather, bool window) {
  const ValueIds starts = spec.expect_objective().loss_values();
  LoadSettings settings = LoadSettings::of(spec.recipe.augment);
  settings.window = window;
  check_augmentation(*spec.module, spec.recipe.augment, examples.dtype, spec.places);
  WarpSettings warps = WarpSettings::of(spec.recipe.augment);
  warps.box_rows = spec.objective->box_rows();
  Assembler parts(spec, gather.value_or(Slice::whole(examples.shape[0])), settings, warps,
                  gather ? std::optional(gather->count) : std::nullopt);
  parts.forward({examples}, starts, starts);
  parts.loss();
  parts.backward(false);
  parts.update(parameters, true);
  return parts.take();
}

Graph manual_graph(const StepSpec& spec, const Types& examples) {
  const Objective* objective = spec.objective.get();
  const ValueIds outputs = spec.module->output_values();
  Assembler parts(spec, Slice::whole(examples[0].shape[0]));
  parts.forward(examples, outputs, objective != nullptr ? objective->loss_values() : outputs);
  parts.expose_outputs();
  if (objective != nullptr && objective->has_loss()) parts.loss();
  if (objective == nullptr || objective->allows_other_losses()) parts.seed();
  parts.backward(true);
  if (std::ranges::any_of(spec.module->parameters, &ParameterDef::is_table))
    parts.update(parameter_layout(spec), false);
  return parts.take();
}

Graph update_graph(const StepSpec& spec, const ParameterLayout& parameters) {
  Graph graph;
  add_update(graph, spec, parameters, no_value);
  return graph;
}

}  // namespace convolt
