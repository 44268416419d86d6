#include "objective/objective.hpp"

#include "core/fail.hpp"
#include "ops/input/batch_slice.hpp"
#include "ops/optim/gradients.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt {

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

void LossGraph::weigh_batch(ValueId labels, ValueId weights, double usual) const {
  if (recipe.accumulate == 1) return;
  add(weigh_batch_op, {BatchWeight{graph.type(losses).size(), recipe.batch * usual}, BatchSlice{}},
      {state_of(graph), labels, weights}, {state_of(graph)});
}

void expect_single_ports(const Module& module) {
  expect_single_ports(module.inputs.size(), module.outputs.size());
}

void expect_single_ports(std::size_t inputs, std::size_t outputs) {
  if (inputs == 1 && outputs == 1) return;
  fail(ErrorCode::invalid_model,
       "the model has {} input{} and {} output{}, but training by a recipe, scoring and predicting "
       "take one of each. Use 'convolt run' or Network::run, and train it by a loss of your own "
       "with Network::backward_from",
       inputs, inputs == 1 ? "" : "s", outputs, outputs == 1 ? "" : "s");
}

}  // namespace convolt
