// Attention, as the operator of that name and as exporters spell it out.

#include "ops/nn/attention.hpp"

#include <cmath>

#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "frontends/onnx/import/rules/products.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/tensor/concat.hpp"

namespace convolt::onnx {
namespace {

Operand with_last_two_swapped(Assembler& assembler, const Operand& x) {
  return transposed(assembler, x, joined(range(0, x.rank() - 2), {x.rank() - 1, x.rank() - 2}));
}

Operand times(Assembler& assembler, const Operand& x, double factor) {
  return compute(assembler, "scale", {x}, [=](const Terms& in) { return in[0] * factor; });
}

/// The value whose channels are these three in turn: the one that they were cut from, if it is so.
ValueId side_by_side(Assembler& assembler, const ValueIds& parts) {
  const ValueId base = assembler.view_of(parts[0]).base;
  const StridedView whole = assembler.view_of(base);
  const int64_t channels = assembler.type(parts[0]).shape[1];
  bool is_whole = whole.shape.size() == 3 && whole.shape[1] == 3 * channels;
  for (int64_t i = 0; i < 3 && is_whole; ++i) {
    const StridedView own = assembler.view_of(parts[i]);
    const StridedView third = whole.sliced(1, i * channels, channels);
    is_whole = own.base == base && own.offset == third.offset && own.shape == third.shape &&
               same_places(own.shape, own.strides, third.strides);
  }
  return is_whole ? base : assembler.add(concat_op, ConcatSettings{1}, parts);
}

/// Each operand is [examples ×] heads × tokens × depth. Empty unless all are computed and alike.
/// It would hide a batch among the heads from `BatchAxes`.
std::optional<Operand> fused(Call& call, Operand q, const Operand& k, const Operand& v,
                             double scale) {
  Assembler& assembler = call.assembler;
  if (!call.translation.is_one_example || q.rank() < 3 || k.shape != q.shape ||
      v.shape != q.shape || q.is_constant() || k.is_constant() || v.is_constant()) {
    return {};
  }
  const int64_t heads = q.rank() - 3;
  const Placement placement{{range(0, heads), {heads, heads + 2}, {heads + 1}}};
  const double rest = scale * std::sqrt(static_cast<double>(q.shape.back()));
  if (!(std::abs(rest - 1) < 3e-7)) q = times(assembler, q, rest);  // Constants are float32.
  const ValueId qkv =
      side_by_side(assembler, {assembler.place(q, placement), assembler.place(k, placement),
                               assembler.place(v, placement)});
  return Operand::computed(assembler.add(attention_op, AttentionSettings{q.shape[heads]}, {qkv}),
                           q.shape, placement, Kind::floating);
}

/// Follows a tensor back through multiplications and divisions by numbers, which go into `factor`.
std::string unscaled(const Scope& scope, std::string name, double& factor) {
  while (const NodeProto* node = scope.producer(name)) {
    if (node->op != "Mul" && node->op != "Div") break;
    const bool is_swapped = node->op == "Mul" && scope.find(node->inputs[0])->is_scalar();
    const std::string& rest = node->inputs[is_swapped ? 1 : 0];
    const Operand& number = *scope.find(node->inputs[is_swapped ? 0 : 1]);
    if (!number.is_scalar() || scope.find(rest)->shape != scope.find(name)->shape) break;
    factor *= node->op == "Mul" ? number.numbers()[0] : 1 / number.numbers()[0];
    name = rest;
  }
  return name;
}

/// The operator of set 23, without a cache of past tokens.
OperandList attention(Call& call) {
  Assembler& assembler = call.assembler;
  if (call.flag("is_causal") || call.number("softcap", 0) != 0)
    refuse("'is_causal' and 'softcap' aren't supported");
  call.accept("qk_matmul_output_mode");  // It concerns an output that isn't supported.
  call.accept("softmax_precision");
  const auto by_heads = [&](int slot, const char* count) {
    const Operand& x = call.input(slot);
    call.accept(count);
    if (x.rank() == 4) return x;
    const int64_t heads = call.get<int64_t>(count);
    if (x.rank() != 3 || heads < 1) refuse("{} doesn't have {} heads", to_string(x.shape), heads);
    return transposed(assembler,
                      reshaped(assembler, x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}),
                      {0, 2, 1, 3});
  };
  const Operand q = by_heads(0, "q_num_heads");
  const Operand k = by_heads(1, "kv_num_heads");
  const Operand v = by_heads(2, "kv_num_heads");
  const double scale = call.number("scale", 1 / std::sqrt(static_cast<double>(q.shape[3])));
  std::optional<Operand> y = call.has_input(3) ? std::nullopt : fused(call, q, k, v, scale);
  if (!y) {
    Operand scores =
        times(assembler, matmul(assembler, q, with_last_two_swapped(assembler, k)), scale);
    if (call.has_input(3)) {
      if (call.input(3).kind != Kind::floating) refuse("only a mask of floats is supported");
      const auto add = [](const Terms& in) { return in[0] + in[1]; };
      scores = compute(assembler, {.name = "mask", .body = add, .role = ParameterRole::shift},
                       {scores, call.input(3)});
    }
    y = matmul(assembler,
               assembler.apply(softmax_op, SoftmaxSettings{}, {scores}, scores.with_channels({3}),
                               scores.shape),
               v);
  }
  if (call.input().rank() == 4) return {*y};
  return {reshaped(assembler, transposed(assembler, *y, {0, 2, 1, 3}),
                   {y->shape[0], y->shape[2], y->shape[1] * y->shape[3]})};
}

const Rules attention_rules{{"Attention", attention}};

}  // namespace

std::optional<Operand> as_attention(Call& call) {
  const Scope& scope = call.translation.scope;
  const NodeProto* softmax = scope.producer(call.node.inputs[0]);
  // These are no more than another name for their input.
  while (softmax != nullptr &&
         (softmax->op == "Cast" || softmax->op == "Identity" || softmax->op == "Dropout") &&
         scope.find(softmax->inputs[0])->value == call.input().value) {
    softmax = scope.producer(softmax->inputs[0]);
  }
  if (softmax == nullptr || softmax->op != "Softmax") return {};
  const int64_t axis = Call(call.translation, *softmax).integer("axis", call.opset() < 13 ? 1 : -1);
  double scale = 1;
  const NodeProto* scores = scope.producer(unscaled(scope, softmax->inputs[0], scale));
  if (scores == nullptr || scores->op != "MatMul" ||
      call.input().axis(axis) != call.input().rank() - 1)
    return {};
  const Operand& q = *scope.find(unscaled(scope, scores->inputs[0], scale));
  const Operand& k = *scope.find(unscaled(scope, scores->inputs[1], scale));
  if (k.rank() < 3 || k.is_constant()) return {};
  return fused(call, q, with_last_two_swapped(call.assembler, k), call.input(1), scale);
}

}  // namespace convolt::onnx
