#include "ops/tensor/join.hpp"

#include <algorithm>

#include "ops/definition.hpp"
#include "ops/nn/activation.hpp"

namespace convolt {
namespace {

void add(Operands& operands) {
  const Activation activation = Activation::of(operands.attrs());
  const auto a = operands.input(0);
  const auto b = operands.input(1);
  const auto y = operands.output();
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = activation(a[i] + b[i]);
}

/// The offset in `whole` of element `i` of the part that starts at channel `first`.
int64_t offset_in_whole(const Extents& whole, const Extents& part, int64_t first, int64_t i) {
  const int64_t example = part.channels * part.positions;
  return (i / example * whole.channels + first) * whole.positions + i % example;
}

void concat(Operands& operands) {
  const Problem& problem = operands.problem();
  const Extents whole = problem.output().extents();
  const auto y = operands.output();
  int64_t first = 0;
  for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
    const Extents part = problem.input(slot).extents();
    const auto x = operands.input(slot);
    for (int64_t i = 0; i < part.size(); ++i) y[offset_in_whole(whole, part, first, i)] = x[i];
    first += part.channels;
  }
}

void slice(Operands& operands) {
  const Extents whole = operands.problem().input().extents();
  const Extents part = operands.problem().output().extents();
  const int64_t first = operands.attrs().get<SliceSettings>().first;
  const auto x = operands.input();
  const auto y = operands.output();
  for (int64_t i = 0; i < part.size(); ++i) y[i] = x[offset_in_whole(whole, part, first, i)];
}

void add_gradient(Backprop& backprop) {
  ValueId dsum = backprop.output_gradient();
  if (!Activation::of(backprop.attrs()).is_none()) {
    dsum = backprop.temporary_like(dsum);
    backprop.add(activation_grad_op, backprop.attrs(),
                 {backprop.output_gradient(), backprop.node().output()}, {dsum});
  }
  backprop.pass_on(0, dsum);
  backprop.pass_on(1, dsum);
}

void concat_gradient(Backprop& backprop) {
  int64_t first = 0;
  for (int slot = 0; slot < std::ssize(backprop.node().inputs); ++slot) {
    backprop.add(slice_op, SliceSettings{first}, {backprop.output_gradient()},
                 {backprop.gradient_for(slot)});
    first += backprop.graph().type(backprop.node().input(slot)).shape[1];
  }
}

[[noreturn]] void refuse_shapes(const Shape& a, const Shape& b, std::string_view expected) {
  fail(ErrorCode::invalid_model, "it reads {} and {}; expected {}", to_string(without_batch(a)),
       to_string(without_batch(b)), expected);
}

ValueId build_add(LayerBuilder& builder, const Keys&, std::span<const ValueId> inputs) {
  const TensorType type = builder.type(inputs[0]);
  ValueId sum = inputs[0];
  for (const ValueId input : inputs.subspan(1)) {
    const Shape shape = builder.type(input).shape;
    if (shape != type.shape) refuse_shapes(type.shape, shape, "equal shapes");
    sum = builder.add(add_op, {}, {sum, input}, type);
  }
  return sum;
}

ValueId build_concat(LayerBuilder& builder, const Keys&, std::span<const ValueId> inputs) {
  const Shape first = builder.type(inputs[0]).shape;
  TensorType type = builder.type(inputs[0]);
  for (const ValueId input : inputs.subspan(1)) {
    const Shape shape = builder.type(input).shape;
    if (!std::equal(first.begin() + 2, first.end(), shape.begin() + 2, shape.end())) {
      refuse_shapes(first, shape, "shapes that differ only in their channels");
    }
    type.shape[1] += shape[1];
  }
  return builder.add(concat_op, {}, {inputs.begin(), inputs.end()}, type);
}

const LayerDefs layers{{.name = "add", .build = build_add, .joins = true},
                       {.name = "concat", .build = build_concat, .joins = true}};

}  // namespace

const OpDef add_op{"add", add, add_gradient};
const OpDef concat_op{"concat", concat, concat_gradient};
const OpDef slice_op{"slice", slice};

}  // namespace convolt
