#include "objective/objective.hpp"

#include "core/fail.hpp"
#include "ops/optim/gradients.hpp"
#include "ops/tensor/collective.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt {

Node& add_formula_node(Graph& graph, std::string name, const ValueIds& inputs,
                       const ValueIds& outputs, const std::function<Terms(const Terms&)>& body) {
  Types types;
  for (const ValueId input : inputs) types.push_back(graph.type(input));
  FormulaBuilder builder(types);
  Terms terms;
  for (int slot = 0; slot < std::ssize(inputs); ++slot) terms.push_back(builder.input(slot));
  return graph.nodes.emplace_back(
      formula_node(builder.finish(std::move(name), body(terms)), inputs, outputs));
}

void LossGraph::add(const OpDef& op, Attrs attrs, ValueIds inputs, ValueIds outputs) const {
  graph.nodes.push_back(
      {&op, std::move(attrs), std::move(inputs), std::move(outputs), Segment::loss});
}

ValueId LossGraph::loss_scale() const {
  const ValueId scale = graph.add_value({DType::f32, {1}});
  add(view_op, ViewOffsets{{offsetof(StepState, loss_scale) / sizeof(float)}}, {state_of(graph)},
      {scale});
  return scale;
}

void LossGraph::add_formula(std::string name, const ValueIds& inputs, const ValueIds& outputs,
                            const std::function<Terms(const Terms&)>& body) const {
  add_formula_node(graph, std::move(name), inputs, outputs, body).segment = Segment::loss;
}

ValueId LossGraph::mean_over_batch(ValueId own) const {
  ValueId all = own;
  if (slice.is_shared) {
    all = floats({slice.batch, 1});
    const ValueId channel = graph.bound(channel_binding, {DType::u8, {1}});
    add(join_ranks_op, RankPart{slice.first}, {channel, slice.is_idle() ? no_value : own}, {all});
  }
  const ValueId mean = floats({1, 1});
  add_formula("batch_mean", {all}, {mean}, [&](const Terms& in) -> Terms {
    return {in[0] * (1.0 / static_cast<double>(slice.batch))};
  });
  return mean;
}

void LossGraph::weigh_batch(ValueId mean_weight, double usual) const {
  if (recipe.accumulate == 1) return;
  add(weigh_batch_op, BatchWeight{static_cast<double>(slice.batch) / (recipe.batch * usual)},
      {state_of(graph), mean_weight}, {state_of(graph)});
}

void expect_single_ports(const Module& module) {
  expect_single_ports(module.inputs.size(), module.outputs.size());
}

void expect_single_ports(std::size_t inputs, std::size_t outputs) {
  if (inputs == 1 && outputs == 1) return;
  fail(ErrorCode::invalid_model,
       "the model has {} input{} and {} output{}, but training by a recipe, scoring and predicting "
       "take one of each. Use 'convolt run' or Network::run, and train it by a loss of your own "
       "with Network::backward_from. 'convolt export --layer OUTPUT' keeps only one output",
       inputs, inputs == 1 ? "" : "s", outputs, outputs == 1 ? "" : "s");
}

}  // namespace convolt
