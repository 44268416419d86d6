#include <cmath>

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"

namespace convolt::onnx {
namespace {

using namespace term;

/// Its result has a size of 1 along the axes.
using Reduction = Operand (*)(Assembler& assembler, const Operand& x, const Ints& axes);

Operand mapped(Assembler& assembler, const char* name, const Operand& x, Term (*function)(Term)) {
  return compute(assembler, name, {x}, [=](const Terms& in) { return function(in[0]); });
}

Term negated(Term x) { return x * -1; }

Operand minimum(Assembler& assembler, const Operand& x, const Ints& axes) {
  const Operand most = maximum(assembler, mapped(assembler, "neg", x, negated), axes);
  return mapped(assembler, "neg", most, negated);
}

Operand sum_of_squares(Assembler& assembler, const Operand& x, const Ints& axes) {
  return sum(assembler, mapped(assembler, "square", x, [](Term a) { return a * a; }), axes);
}

Operand l1_norm(Assembler& assembler, const Operand& x, const Ints& axes) {
  const auto absolute = [](Term a) { return a * if_less(a, 0, -1, if_less(0, a, 1, 0)); };
  return sum(assembler, mapped(assembler, "abs", x, absolute), axes);
}

/// As in PyTorch, the gradient of a norm of 0 is 0.
Operand l2_norm(Assembler& assembler, const Operand& x, const Ints& axes) {
  return mapped(assembler, "sqrt", sum_of_squares(assembler, x, axes),
                [](Term a) { return if_equal(a, 0, 0, sqrt(if_equal(a, 0, 1, a))); });
}

Operand log_sum(Assembler& assembler, const Operand& x, const Ints& axes) {
  return mapped(assembler, "log", sum(assembler, x, axes), term::log);
}

Operand log_sum_exp(Assembler& assembler, const Operand& x, const Ints& axes) {
  return reduce(assembler, "log_sum_exp", x, axes, [](Term a) {
    const Term most = max_channels(a);
    const Term shift = if_equal(most * 0, 0, most, 0);  // An infinity would cancel itself.
    return log(sum_channels(exp(a - shift))) + shift;
  });
}

/// Multiplies the halves of each axis until one entry is left.
Operand product(Assembler& assembler, const Operand& x, const Ints& axes) {
  Operand y = x;
  for (const int64_t axis : axes) {
    for (int64_t size = y.shape[axis]; size > 1; size -= size / 2) {
      const OperandList parts = split(assembler, y, axis, {size / 2, size / 2, size % 2});
      const Operand half = compute(assembler, "product", {parts[0], parts[1]},
                                   [](const Terms& in) { return in[0] * in[1]; });
      y = concatenated(assembler, {half, parts[2]}, axis);
    }
  }
  return y;
}

OperandList finish(Call& call, const Operand& y, const Ints& axes) {
  if (call.flag("keepdims", true)) return {y};
  return {reshaped(call.assembler, y, sizes_of(without(range(0, y.rank()), axes), y.shape))};
}

template <Reduction Apply>
OperandList reduction(Call& call) {
  const Operand& x = call.input();
  if (x.size() == 0) refuse("a tensor of {} is empty", to_string(x.shape));
  const int64_t since = call.node.op == "ReduceSum" ? 13 : 18;
  Ints axes = x.axes(call.list("axes", 1, since).value_or(Ints()));
  const bool may_skip = call.opset() >= since && call.flag("noop_with_empty_axes");
  if (axes.empty() && !may_skip) axes = range(0, x.rank());
  std::ranges::sort(axes);
  return finish(call, Apply(call.assembler, x, axes), axes);
}

template <Reduction Apply>
OperandList global_pool(Call& call) {
  return {Apply(call.assembler, call.input(), range(2, call.input().rank()))};
}

OperandList arg_extreme(Call& call) {
  const Operand& x = call.input();
  const int64_t axis = x.axis(call.integer("axis", 0));
  const double side = call.node.op == "ArgMax" ? 1 : -1;
  const double direction = call.flag("select_last_index") ? 1 : -1;
  const auto body = [&](Term a) {
    const Term key = if_equal(a, a, a * side, INFINITY);  // As in NumPy, a NaN wins.
    return max_channels(if_equal(key, max_channels(key), a.channel() * direction, -INFINITY)) *
           direction;
  };
  return finish(call, reduce(call.assembler, call.name(), x, {axis}, body, x.shape[axis]), {axis});
}

OperandList lp_normalization(Call& call) {
  const Operand& x = call.input();
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) refuse("'p' is {}; expected 1 or 2", p);
  const Operand norm =
      (p == 1 ? l1_norm : l2_norm)(call.assembler, x, {x.axis(call.integer("axis", -1))});
  return {compute(call.assembler, "normalize", {x, norm},
                  [](const Terms& in) { return in[0] / if_equal(in[1], 0, 1, in[1]); })};
}

const Rules reduction_rules{{"ReduceSum", reduction<sum>},
                            {"ReduceMean", reduction<mean>},
                            {"ReduceMax", reduction<maximum>},
                            {"ReduceMin", reduction<minimum>},
                            {"ReduceProd", reduction<product>},
                            {"ReduceSumSquare", reduction<sum_of_squares>},
                            {"ReduceL1", reduction<l1_norm>},
                            {"ReduceL2", reduction<l2_norm>},
                            {"ReduceLogSum", reduction<log_sum>},
                            {"ReduceLogSumExp", reduction<log_sum_exp>},
                            {"GlobalAveragePool", global_pool<mean>},
                            {"GlobalMaxPool", global_pool<maximum>},
                            {"ArgMax", arg_extreme},
                            {"ArgMin", arg_extreme},
                            {"LpNormalization", lp_normalization}};

}  // namespace
}  // namespace convolt::onnx
