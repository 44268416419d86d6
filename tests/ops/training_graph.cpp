#include "ops/training_graph.hpp"

#include <fmt/core.h>

#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "frontends/yaml/module_of.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/autodiff.hpp"
#include "passes/expand_attention.hpp"
#include "passes/fold_norms.hpp"
#include "passes/fusion.hpp"
#include "passes/lower.hpp"
#include "passes/merge_activation_gradients.hpp"
#include "passes/merge_norm_gradients.hpp"
#include "passes/pad_channels.hpp"
#include "passes/recompute.hpp"
#include "passes/regions.hpp"
#include "runtime/program.hpp"

namespace convolt::test {
namespace {

const std::vector<Rewrite> rules{Rewrite::passed_bits,   Rewrite::activation,
                                 Rewrite::norm_residual, Rewrite::gradient_sum,
                                 Rewrite::conv_sums,     Rewrite::gradient_mask};

/// The bound values among the nodes' inputs, or among their outputs.
std::vector<Value> bound_among(const Graph& graph, std::vector<ValueId> Node::*operands) {
  std::vector<Value> found;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.*operands) {
      if (id != no_value && graph.values[id].is_bound()) found.push_back(graph.values[id]);
    }
  }
  return found;
}

}  // namespace

Graph training_graph(const std::string& layers, const Shape& input, const GraphOptions& options) {
  Model model = Model::parse(fmt::format("layers: [{}]", layers));
  const auto module = module_of(model.set_input(without_batch(input)));
  Graph graph;
  const auto copy = [&](ValueId from, const char* binding, Segment segment) {
    const ValueId to = graph.add_value(graph.type(from), binding);
    graph.nodes.push_back({&convert_op, {}, {from}, {to}, segment});
    return to;
  };
  const ValueId x = copy(graph.add_value({options.dtype, input}, "x"), "", Segment::forward);
  const ValueIds lowered = lower(graph, *module, {x}, {true, options.dtype});
  const ValueId y = lowered[module->outputs[0].value];
  copy(y, "y", Segment::forward);
  if (options.expands_attention) expand_attention(graph, {});
  if (options.pads) pad_channels(graph, {y}, true, [](const Problem&) { return true; });
  fuse(graph, rules, true);
  if (options.folds) {
    fold_norms(graph, [](const Convolution& conv) { return conv.y.shape[1] >= conv.x.shape[1]; });
  }

  const auto is_frozen = [&](const std::string& name) {
    return !options.frozen.empty() && name.ends_with(options.frozen);
  };
  std::vector<ValueId> sources;
  for (const ParameterDef& def : module->parameters) {
    if (def.is_trainable() && !is_frozen(def.name))
      sources.push_back(graph.bound(def.name, def.type));
  }
  if (!is_frozen("x")) sources.push_back(x);
  const ValueId dy = graph.add_value(graph.type(y), "dy");
  const std::vector<ValueId> gradients = differentiate(graph, {y}, {dy}, sources);
  if (!is_frozen("x")) copy(gradients.back(), "dx", Segment::backward);
  fuse(graph, rules, true);
  if (options.folds) merge_norm_gradients(graph, [](const Convolution&) { return true; });
  if (options.merges_activations) merge_activation_gradients(graph);
  if (options.joins)
    fuse_formulas(graph, {Rewrite::norm_formulas, Rewrite::inlining, Rewrite::regions});
  if (options.recomputes) recompute(graph);
  return graph;
}

Tensors random_inputs(const Graph& graph, int seed) {
  Tensors inputs;
  for (const auto& [type, name] : bound_among(graph, &Node::inputs)) {
    if (!is_floating(type.dtype)) {
      inputs[name] = Tensor(type.shape, type.dtype);
      continue;
    }
    const bool near_one = name.find("running_var") != std::string::npos ||
                          (name.ends_with(".weight") && type.rank() == 1);
    const Random random(seed, RandomUse::filler, inputs.size());
    inputs[name] =
        near_one ? uniform(type.shape, 0.5, 2, random) : uniform(type.shape, -1, 1, random);
  }
  return inputs;
}

Tensors run_graph(const Device& device, const Graph& graph, const Tensors& inputs) {
  Executor executor(Internals::backend(device));
  Arena arena;
  Program program(compile(graph, executor), executor, {}, arena);
  for (const auto& [type, name] : bound_among(graph, &Node::inputs)) {
    if (name.ends_with(gradient_binding(""))) continue;  // The graph writes it first.
    program.write(name, inputs.at(name).to(type.dtype, type.layout));
  }
  program.run({Segment::forward, Segment::backward});
  Tensors results;
  for (const auto& [type, name] : bound_among(graph, &Node::outputs)) {
    results[name] = program.read(name).to(DType::f64);
  }
  return results;
}

}  // namespace convolt::test
