// Element-wise arithmetic, comparisons and logic. Truth values are 0 and 1.

#include <cmath>
#include <numbers>

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/tensor/add.hpp"
#include "ops/tensor/multiply.hpp"

namespace convolt::onnx {
namespace {

using namespace term;

Term sign(Term x) { return if_less(0, x, 1, if_less(x, 0, -1, if_equal(x, 0, 0, x))); }
Term absolute(Term x) { return x * sign(x); }
Term ceiling(Term x) { return floor(x * -1) * -1; }
Term if_odd(Term x, Term then, Term otherwise) {
  return if_equal(floor(x * 0.5) * 2, x, otherwise, then);
}

/// A half goes to the even neighbour.
Term rounded(Term x) {
  const Term low = floor(x);
  return if_less(x - low, 0.5, low, if_less(0.5, x - low, low + 1, if_odd(low, low + 1, low)));
}

// Both keep a NaN on either side.
Term smaller(Term a, Term b) { return if_less(b, a, b, if_equal(b, b, a, b)); }
Term larger(Term a, Term b) { return if_less(a, b, b, if_equal(b, b, a, b)); }

Term whole_power(Term x, int exponent) {
  if (exponent < 0) return 1 / whole_power(x, -exponent);
  if (exponent < 2) return exponent == 1 ? x : if_equal(x, x, 1, 1);
  const Term half = whole_power(x, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * x;
}

Term power(Term x, Term y) {
  // The logarithm never sees a 0, whose gradient would be NaN.
  const Term size = exp(y * log(if_equal(x, 0, 1, absolute(x))));
  const Term of_negative = if_equal(floor(y), y, if_odd(y, size * -1, size), NAN);
  const Term of_zero = if_less(0, y, 0, INFINITY);
  return if_equal(y, 0, 1, if_less(x, 0, of_negative, if_equal(x, 0, of_zero, size)));
}

/// Before operator set 7, the second operand may start at a given axis of the first.
OperandList pair_of(Call& call) {
  OperandList operands = call.inputs();
  if (operands.size() != 2) refuse("it has {} inputs; expected 2", operands.size());
  if (call.opset() >= 7 || !call.flag("broadcast") || !call.has("axis")) return operands;
  const int64_t rank = operands[0].rank() - operands[0].axis(call.get<int64_t>("axis"));
  Operand& b = operands[1];
  b = reshaped(call.assembler, b, joined(b.shape, Shape(std::max<int64_t>(rank - b.rank(), 0), 1)));
  return operands;
}

OperandList unary_arithmetic(Call& call, Term (*function)(Term)) {
  return {compute(call.assembler, call.name(), {call.input()},
                  [=](const Terms& in) { return function(in[0]); })};
}

OperandList binary(Call& call, Term (*function)(Term, Term), Elementwise operation = {}) {
  const OperandList operands = pair_of(call);
  operation.name = call.name();
  operation.kind = operands[0].kind;
  operation.body = [=](const Terms& in) { return function(in[0], in[1]); };
  return {compute(call.assembler, operation, operands)};
}

OperandList predicate(Call& call, const OperandList& operands,
                      const std::function<Term(const Terms&)>& body) {
  return {compute(call.assembler, {call.name(), body, Kind::boolean}, operands)};
}

OperandList test(Call& call, Term (*function)(Term, Term)) {
  return predicate(call, pair_of(call), [=](const Terms& in) { return function(in[0], in[1]); });
}

OperandList variadic(Call& call, Term (*function)(Term, Term), const OpDef* native = nullptr) {
  const OperandList operands = call.inputs();
  Elementwise step{call.name(), [=](const Terms& in) { return function(in[0], in[1]); },
                   operands[0].kind};
  step.native = native;
  Operand y = operands[0];
  for (const Operand& x : std::span(operands).subspan(1)) y = compute(call.assembler, step, {y, x});
  return {y};
}

Term plus(Term a, Term b) { return a + b; }

OperandList average(Call& call) {
  const auto count = static_cast<double>(call.node.inputs.size());
  return {compute(call.assembler, "mean", variadic(call, plus, &add_op),
                  [=](const Terms& in) { return in[0] / count; })};
}

OperandList divide(Call& call) {
  if (call.input().kind == Kind::floating)
    return binary(call, [](Term a, Term b) { return a / b; });
  return binary(call, [](Term a, Term b) { return truncated(a / b); });
}

OperandList modulo(Call& call) {
  if (call.flag("fmod")) return binary(call, [](Term a, Term b) { return term::remainder(a, b); });
  // With the sign of the divisor.
  return binary(call, [](Term a, Term b) {
    const Term rest = term::remainder(a, b);
    return if_less(rest * b, 0, rest + b, rest);
  });
}

OperandList raise(Call& call) {
  const Operand& x = call.input();
  const Operand& y = call.input(1);
  const double exponent = y.is_scalar() ? y.numbers()[0] : NAN;
  const bool is_small = std::abs(exponent) <= 16 && exponent == std::floor(exponent);
  return {compute(call.assembler, "pow", {x, y}, [&](const Terms& in) {
    return is_small           ? whole_power(in[0], static_cast<int>(exponent))
           : exponent == 0.5  ? sqrt(in[0])
           : exponent == -0.5 ? rsqrt(in[0])
                              : power(in[0], in[1]);
  })};
}

OperandList where(Call& call) {
  const OperandList operands = call.inputs();
  if (operands.size() != 3) refuse("it has {} inputs; expected 3", operands.size());
  const auto body = [](const Terms& in) { return if_equal(in[0], 0, in[2], in[1]); };
  return {compute(call.assembler, {"where", body, operands[1].kind}, operands)};
}

OperandList is_infinite(Call& call) {
  const double above = call.flag("detect_positive", true) ? 1 : 0;
  const double below = call.flag("detect_negative", true) ? 1 : 0;
  return predicate(call, {call.input()}, [=](const Terms& in) {
    return if_equal(in[0], INFINITY, above, if_equal(in[0], -INFINITY, below, 0));
  });
}

/// A Module has one type for all that it computes, so between floating-point types only a constant
/// changes.
Operand converted(Call& call, const Operand& x, Kind kind, DType dtype) {
  if (kind == Kind::boolean && x.kind != kind)
    return predicate(call, {x}, [](const Terms& in) { return if_equal(in[0], 0, 0, 1); })[0];
  if (kind == Kind::integer && x.kind == Kind::floating)
    return compute(call.assembler, {"cast", [](const Terms& in) { return truncated(in[0]); }, kind},
                   {x});
  if (dtype == DType::bf16 && !x.is_constant()) refuse("only a constant can be cast to bfloat16");
  Operand y = x;
  y.kind = kind;
  if (x.kind != kind) y.source.clear();
  if (x.is_constant() && dtype != x.values.dtype()) {
    call.assembler.spend(x.size());
    y.values = x.values.to(dtype);
  }
  return y;
}

OperandList cast(Call& call) {
  call.accept("saturate");  // Both concern types of 8 bits or less.
  call.accept("round_mode");
  const Operand& x = call.input();
  if (call.node.op == "CastLike") {
    const Operand& like = call.input(1);
    const DType usual = like.kind == Kind::floating ? DType::f32 : DType::i64;
    return {converted(call, x, like.kind, like.is_constant() ? like.values.dtype() : usual)};
  }
  const int64_t code = call.get<int64_t>("to");
  const auto element = static_cast<Element>(std::clamp<int64_t>(code, 0, 255));
  const ElementType type = type_of(element);
  if (type.bytes == 0) refuse("ONNX's element type {} isn't supported", code);
  const Kind kind = is_floating(type.held_as)     ? Kind::floating
                    : element == Element::boolean ? Kind::boolean
                                                  : Kind::integer;
  const Operand y = converted(call, x, kind, type.held_as);
  if (kind != Kind::integer || type.bytes > 2) return {y};
  const double count = type.bytes == 1 ? 256 : 65536;
  const double lowest = type.is_signed ? -count / 2 : 0;
  return {compute(call.assembler, "wrap", {y}, [=](const Terms& in) {
    return in[0] - floor((in[0] - lowest) / count) * count;
  })};
}

/// For the tables of positions that some models compute.
OperandList of_constant(Call& call, double (*function)(double)) {
  std::vector<double> values = call.constant(0).numbers();
  call.assembler.spend(std::ssize(values));
  std::ranges::transform(values, values.begin(), function);
  return {
      Operand::constant(Tensor::from(values, call.input().shape).to(DType::f32), Kind::floating)};
}

const Rules arithmetic_rules{
    {"Add",
     [](Call& c) { return binary(c, plus, {.role = ParameterRole::shift, .native = &add_op}); }},
    {"Sub", [](Call& c) { return binary(c, [](Term a, Term b) { return a - b; }); }},
    {"Mul",
     [](Call& c) {
       return binary(c, [](Term a, Term b) { return a * b; },
                     {.role = ParameterRole::scale, .native = &multiply_op});
     }},
    {"Div", divide},
    {"Mod", modulo},
    {"Pow", raise},
    {"Sum", [](Call& c) { return variadic(c, plus, &add_op); }},
    {"Mean", average},
    {"Min", [](Call& c) { return variadic(c, smaller); }},
    {"Max", [](Call& c) { return variadic(c, larger); }},
    {"Neg", [](Call& c) { return unary_arithmetic(c, [](Term x) { return x * -1; }); }},
    {"Abs", [](Call& c) { return unary_arithmetic(c, absolute); }},
    {"Sign", [](Call& c) { return unary_arithmetic(c, sign); }},
    {"Reciprocal", [](Call& c) { return unary_arithmetic(c, [](Term x) { return 1 / x; }); }},
    {"Sqrt", [](Call& c) { return unary_arithmetic(c, term::sqrt); }},
    {"Exp", [](Call& c) { return unary_arithmetic(c, term::exp); }},
    {"Expm1", [](Call& c) { return unary_arithmetic(c, term::expm1); }},
    {"Log", [](Call& c) { return unary_arithmetic(c, term::log); }},
    {"Erf",
     [](Call& c) {
       return unary_arithmetic(c,
                               [](Term x) { return normal_cdf(x * std::numbers::sqrt2) * 2 - 1; });
     }},
    {"Floor", [](Call& c) { return unary_arithmetic(c, term::floor); }},
    {"Ceil", [](Call& c) { return unary_arithmetic(c, ceiling); }},
    {"Round", [](Call& c) { return unary_arithmetic(c, rounded); }},
    {"Sin", [](Call& c) { return of_constant(c, [](double x) { return std::sin(x); }); }},
    {"Cos", [](Call& c) { return of_constant(c, [](double x) { return std::cos(x); }); }},

    {"Equal", [](Call& c) { return test(c, [](Term a, Term b) { return if_equal(a, b, 1, 0); }); }},
    {"Less", [](Call& c) { return test(c, [](Term a, Term b) { return if_less(a, b, 1, 0); }); }},
    {"Greater",
     [](Call& c) { return test(c, [](Term a, Term b) { return if_less(b, a, 1, 0); }); }},
    {"LessOrEqual",
     [](Call& c) { return test(c, [](Term a, Term b) { return if_at_most(a, b, 1, 0); }); }},
    {"GreaterOrEqual",
     [](Call& c) { return test(c, [](Term a, Term b) { return if_at_most(b, a, 1, 0); }); }},
    {"And", [](Call& c) { return test(c, [](Term a, Term b) { return a * b; }); }},
    {"Or", [](Call& c) { return test(c, larger); }},
    {"Xor", [](Call& c) { return test(c, [](Term a, Term b) { return if_equal(a, b, 0, 1); }); }},
    {"Not", [](Call& c) { return unary_arithmetic(c, [](Term x) { return 1 - x; }); }},
    {"IsNaN",
     [](Call& c) {
       return predicate(c, {c.input()},
                        [](const Terms& in) { return if_equal(in[0], in[0], 0, 1); });
     }},
    {"IsInf", is_infinite},
    {"Where", where},
    {"Cast", cast},
    {"CastLike", cast}};

}  // namespace
}  // namespace convolt::onnx
