#include "frontends/onnx/import/rules/products.hpp"

#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/nn/linear.hpp"
#include "ops/tensor/batched_product.hpp"

namespace convolt::onnx {
namespace {

[[noreturn]] void refuse_factors(const Operand& a, const Operand& b) {
  refuse("it can't multiply {} by {}", to_string(a.shape), to_string(b.shape));
}

bool is_weight_for(const Operand& x, const Operand& weight) {
  return !x.is_constant() && x.rank() > 0 && weight.is_constant() && weight.rank() == 2 &&
         weight.kind == Kind::floating;
}

/// Whether a constant has a value for each of the `features` along the last axis of `x`.
bool is_bias_for(const Operand& x, int64_t features, const Operand* bias) {
  return bias != nullptr && bias->is_constant() && bias->kind == Kind::floating &&
         bias->rank() > 0 && bias->rank() <= x.rank() && bias->shape.back() == features &&
         bias->size() == features;
}

/// The weight is inputs × features, or with `has_features_first` the other way, as PyTorch has it.
Operand linear(Assembler& assembler, const Operand& x, const Operand& weight,
               bool has_features_first, const Operand* bias) {
  const int64_t features = weight.shape[has_features_first ? 0 : 1];
  if (weight.shape[has_features_first ? 1 : 0] != x.shape.back()) refuse_factors(x, weight);
  Placement placement = x.with_channels({x.rank() - 1});
  const auto is_empty = [&](const Ints& group) { return proper_axes(group, x.shape).empty(); };
  while (placement.groups.size() > 2 && is_empty(placement.groups.back()))
    placement.groups.pop_back();
  ValueIds inputs{assembler.place(x, placement),
                  assembler.parameter(weight, ParameterRole::weight, {features, x.shape.back()},
                                      !has_features_first)};
  if (bias != nullptr)
    inputs.push_back(assembler.parameter(*bias, ParameterRole::bias, {features}));
  Shape shape = x.shape;
  shape.back() = features;
  return Operand::computed(assembler.add(linear_op, {}, inputs), shape, placement, x.kind);
}

/// Both have the same axes before their last two.
Operand batched(Assembler& assembler, const Operand& a, const Operand& b) {
  const int64_t rows = a.rank() - 2;
  const int64_t columns = a.rank() - 1;
  const auto lies_transposed = [&](const Operand& x) { return has(x.natural.groups[1], rows); };
  const auto placement = [&](bool is_transposed) {
    return Placement{
        {range(0, rows), {is_transposed ? rows : columns}, {is_transposed ? columns : rows}}};
  };
  const BatchedProduct settings{lies_transposed(a), lies_transposed(b)};
  const Placement left = placement(settings.transposed_a);
  const Placement right = placement(settings.transposed_b);
  const Placement result = placement(false);
  Shape shape = a.shape;
  shape.back() = b.shape.back();
  if (a.is_constant() && b.is_constant()) {
    assembler.spend(element_count(joined(shape, {a.shape.back()})) / 16);
    const Tensor values =
        assembler.fold(batched_product_op, settings,
                       {Assembler::placed_values(a, left), Assembler::placed_values(b, right)},
                       result.shape_of(shape));
    return Assembler::folded(values, result, shape, a.kind);
  }
  if (a.is_constant() || b.is_constant()) assembler.expect_weights();
  const ValueId y = assembler.add(batched_product_op, settings,
                                  {assembler.place(a, left), assembler.place(b, right)});
  return Operand::computed(y, shape, result, a.kind);
}

/// Also does the Add that follows, if that adds a bias.
OperandList mat_mul(Call& call) {
  const Operand& x = call.input();
  const Operand& weight = call.input(1);
  if (std::optional<Operand> y = as_attention(call)) return {*y};
  if (!is_weight_for(x, weight)) return {matmul(call.assembler, x, weight)};

  Scope& scope = call.translation.scope;
  const NodeProto* next = scope.sole_reader(call.node.outputs[0]);
  const bool adds = next != nullptr && next->op == "Add" && next->inputs.size() == 2 &&
                    next->outputs.size() == 1 && next->attributes.empty();
  const Operand* bias =
      adds ? scope.find(next->inputs[next->inputs[0] == call.node.outputs[0] ? 1 : 0]) : nullptr;
  if (!is_bias_for(x, weight.shape[1], bias))
    return {linear(call.assembler, x, weight, false, nullptr)};
  const Operand y = linear(call.assembler, x, weight, false, bias);
  scope.define(next->outputs[0], y);
  call.translation.absorbed.insert(next);
  return {y};
}

OperandList gemm(Call& call) {
  Assembler& assembler = call.assembler;
  if (call.input().rank() != 2 || call.input(1).rank() != 2)
    refuse_factors(call.input(), call.input(1));
  if (call.opset() < 7) call.accept("broadcast");  // Where it is 0, the shapes are equal anyway.
  const auto factor = [&](int slot, bool is_transposed) {
    return is_transposed ? transposed(assembler, call.input(slot), {1, 0}) : call.input(slot);
  };
  const Operand a = factor(0, call.flag("transA"));
  const Operand& b = call.input(1);
  const bool is_turned = call.flag("transB");
  const double alpha = call.number("alpha", 1);
  const double beta = call.number("beta", 1);
  const Operand* c = call.has_input(2) && beta != 0 ? &call.input(2) : nullptr;

  const bool has_weight = is_weight_for(a, b);
  if (has_weight && alpha == 1 &&
      (c == nullptr || (beta == 1 && is_bias_for(a, b.shape[is_turned ? 0 : 1], c))))
    return {linear(assembler, a, b, is_turned, c)};
  const Operand product = has_weight ? linear(assembler, a, b, is_turned, nullptr)
                                     : matmul(assembler, a, factor(1, is_turned));
  const auto body = [&](const Terms& in) { return in[0] * alpha + in[1] * beta; };
  return {compute(assembler, {"gemm", body, a.kind, ParameterRole::shift},
                  {product, c != nullptr ? *c : Operand::scalar(0)})};
}

const Rules product_rules{{"MatMul", mat_mul}, {"Gemm", gemm}};

}  // namespace

Operand matmul(Assembler& assembler, const Operand& a, const Operand& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.size() == 0 || b.size() == 0) refuse_factors(a, b);
  // A vector is a row on the left and a column on the right.
  const Operand left = with_rank(assembler, a, 2);
  const Operand right = b.rank() == 1 ? reshaped(assembler, b, {b.size(), 1}) : b;
  const Shape m(left.shape.end() - 2, left.shape.end());
  const Shape n(right.shape.end() - 2, right.shape.end());
  if (m[1] != n[0]) refuse_factors(a, b);
  Shape shape = broadcast({left.shape.begin(), left.shape.end() - 2},
                          {right.shape.begin(), right.shape.end() - 2});
  const Operand y = batched(assembler, expanded(assembler, left, joined(shape, m)),
                            expanded(assembler, right, joined(shape, n)));
  if (a.rank() > 1) shape.push_back(m[0]);
  if (b.rank() > 1) shape.push_back(n[1]);
  return reshaped(assembler, y, shape);
}

}  // namespace convolt::onnx
