#include "frontends/onnx/import/elementwise.hpp"

#include "frontends/onnx/import/merge.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/multiply.hpp"

namespace convolt::onnx {
namespace {

/// Whether each operand has every group either whole or with a size of 1. Group 0 holds the batch,
/// along which only a constant is repeated.
bool suits(const Placement& placement, const OperandList& inputs, const Shape& shape) {
  const Shape whole = placement.shape_of(shape);
  return placement.covers(shape) && std::ranges::all_of(inputs, [&](const Operand& x) {
           const Shape own = placement.shape_of(x.shape);
           return own[0] == (x.is_constant() ? 1 : whole[0]) &&
                  std::ranges::equal(own, whole, [](int64_t size, int64_t all) {
                    return size == 1 || size == all;
                  });
         });
}

Placement placement_for(const OperandList& inputs, const Shape& shape,
                        const std::optional<Ints>& channels) {
  const Operand& lead = leading(inputs);
  Placement placement = channels ? lead.with_channels(*channels) : lead.natural;
  if (suits(placement, inputs, shape)) return placement;
  if (!channels) return lead.separated(shape);
  placement.groups = {{}, *channels};
  for (const int64_t axis : without(lead.separated(shape).memory_order(), *channels))
    placement.groups.push_back({axis});
  return placement;
}

/// `slots` says which of `types` each input is, or has -1 for a scalar that becomes a number.
Formula formula_of(const Elementwise& operation, const OperandList& inputs, const Types& types,
                   const Ints& slots) {
  FormulaBuilder builder(types);
  Terms terms;
  for (const Operand& x : inputs) {
    const auto slot = static_cast<int>(slots[terms.size()]);
    terms.push_back(slot < 0 ? builder.constant(x.numbers()[0]) : builder.input(slot));
  }
  return builder.finish(operation.name, {operation.body(terms)});
}

Operand fold(Assembler& assembler, const Elementwise& operation, const OperandList& inputs,
             const Placement& placement, const Shape& shape) {
  std::vector<Tensor> values;
  Types types;
  for (const Operand& x : inputs) {
    values.push_back(Assembler::placed_values(x, placement));
    types.push_back({DType::f64, values.back().shape()});
  }
  const Formula formula = formula_of(operation, inputs, types, range(0, std::ssize(inputs)));
  Operand y =
      Assembler::folded(assembler.fold(formula_op, formula, values, placement.shape_of(shape)),
                        placement, shape, operation.kind);
  // What is computed from an initializer is learned in its place.
  const auto is_stored = [&](const Operand& x) {
    return !x.source.empty() && x.kind == Kind::floating && x.shape == shape;
  };
  if (std::ranges::any_of(inputs, is_stored)) {
    y.source = assembler.builder().module().layers.back().name;
    y.source_shape = shape;
  }
  return y;
}

Shape reduced_shape(Shape shape, const Ints& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

/// Whether `axes` are whole groups of positions in the natural placement.
bool are_positions(const Operand& x, const Ints& axes) {
  const Shape from = x.natural.shape_of(x.shape);
  const Shape to = x.natural.shape_of(reduced_shape(x.shape, axes));
  return !x.is_constant() && from != to && from[0] == to[0] && from[1] == to[1] &&
         std::ranges::equal(from, to, [](int64_t a, int64_t b) { return b == a || b == 1; });
}

/// Empty unless `axes` are all of the positions, along up to three axes.
std::optional<Operand> pooled(Assembler& assembler, const OpDef& op, const Operand& x,
                              const Ints& axes) {
  const Shape shape = reduced_shape(x.shape, axes);
  const Shape input = x.natural.shape_of(x.shape);
  const Shape output = x.natural.shape_of(shape);
  if (!are_positions(x, axes) || input.size() > 5 || element_count(output) > output[0] * output[1])
    return {};
  const Keys keys{{"kernel", Ints(input.begin() + 2, input.end())}, {"padding", Ints{0}}};
  return assembler.apply(op, PoolSettings{Window::from_keys(keys, input)}, {x}, x.natural, shape);
}

Operand reduce_in(Assembler& assembler, const std::string& name, const Operand& x, const Ints& axes,
                  const Placement& placement, const std::function<Term(Term)>& body,
                  int64_t index_count = 0) {
  if (x.size() == 0) refuse("a tensor of {} is empty", to_string(x.shape));
  const Shape shape = reduced_shape(x.shape, axes);
  const Kind kind = index_count > 0 ? Kind::integer : x.kind;
  FormulaBuilder builder({{DType::f32, placement.shape_of(x.shape)}});
  const Formula formula = builder.finish(name, {body(builder.input())});
  if (x.is_constant()) {
    return Assembler::folded(
        assembler.fold(reduce_op, formula, {Assembler::placed_values(x, placement)},
                       placement.shape_of(shape)),
        placement, shape, kind);
  }
  const Expression alone{formula, {assembler.place(x, placement)}};
  const ValueId y = add_expression(assembler, merged(assembler, alone).value_or(alone),
                                   placement.shape_of(shape), index_count);
  return Operand::computed(y, shape, placement, kind);
}

Operand scaled_sum(Assembler& assembler, const std::string& name, const Operand& x,
                   const Ints& axes, double factor) {
  if (are_positions(x, axes))
    return reduce_in(assembler, name, x, axes, x.natural, [&](Term a) { return a * factor; });
  return reduce(assembler, name, x, axes, [&](Term a) { return term::sum_channels(a) * factor; });
}

}  // namespace

Term truncated(Term x) { return term::if_less(x, 0, term::floor(x * -1) * -1, term::floor(x)); }

Operand compute(Assembler& assembler, const Elementwise& operation, OperandList inputs) {
  Shape shape;
  for (const Operand& x : inputs) shape = broadcast(shape, x.shape);
  for (Operand& x : inputs) x = with_rank(assembler, x, static_cast<int>(shape.size()));
  if (element_count(shape) == 0) return empty(shape, operation.kind);
  const Placement placement = placement_for(inputs, shape, operation.channels);
  // The channels are one axis of the formula, along which an operand is whole or repeated.
  for (Operand& x : inputs) {
    if (placement.shape_of(x.shape)[1] == 1) continue;
    Shape whole = x.shape;
    for (const int64_t axis : placement.groups[1]) whole[axis] = shape[axis];
    x = expanded(assembler, x, whole);
  }
  if (std::ranges::all_of(inputs, &Operand::is_constant))
    return fold(assembler, operation, inputs, placement, shape);

  // The result has the type of the first value, which therefore is a computed one.
  ValueIds values{assembler.place(leading(inputs), placement)};
  Ints slots;
  for (const Operand& x : inputs) {
    slots.push_back(-1);
    if (x.is_scalar()) continue;
    const ValueId value = assembler.place_shared(
        x, placement, operation.role.value_or(ParameterRole::scale), operation.role.has_value());
    slots.back() = std::ranges::find(values, value) - values.begin();
    if (slots.back() == std::ssize(values)) values.push_back(value);
  }
  Types types;
  for (const ValueId value : values) types.push_back(assembler.type(value));
  const Expression alone{formula_of(operation, inputs, types, slots), values};
  const std::optional<Expression> chain = merged(assembler, alone);

  const auto fits_native = [&](const Operand& x) {
    return !x.is_constant() && (x.shape == shape || operation.native == &multiply_op);
  };
  const bool is_native = !chain && operation.native != nullptr && values.size() == inputs.size() &&
                         std::ranges::all_of(inputs, fits_native);
  const ValueId y =
      is_native ? assembler.add(*operation.native, operation.native_attrs, values)
                : add_expression(assembler, chain.value_or(alone), placement.shape_of(shape));
  return Operand::computed(y, shape, placement, operation.kind);
}

Operand compute(Assembler& assembler, const std::string& name, const OperandList& inputs,
                const std::function<Term(const Terms&)>& body) {
  return compute(assembler, {name, body, inputs[0].kind}, inputs);
}

Operand reduce(Assembler& assembler, const std::string& name, const Operand& x, const Ints& axes,
               const std::function<Term(Term)>& body, int64_t index_count) {
  return reduce_in(assembler, name, x, axes, x.with_channels(axes), body, index_count);
}

Operand sum(Assembler& assembler, const Operand& x, const Ints& axes) {
  return scaled_sum(assembler, "sum", x, axes, 1);
}

Operand mean(Assembler& assembler, const Operand& x, const Ints& axes) {
  const auto count = static_cast<double>(element_count(sizes_of(axes, x.shape)));
  if (x.kind != Kind::floating) {
    return compute(assembler, "mean", {sum(assembler, x, axes)},
                   [=](const Terms& in) { return truncated(in[0] / count); });
  }
  if (std::optional<Operand> y = pooled(assembler, avg_pool_op, x, axes)) return *y;
  return scaled_sum(assembler, "mean", x, axes, 1 / count);
}

Operand maximum(Assembler& assembler, const Operand& x, const Ints& axes) {
  if (std::optional<Operand> y = pooled(assembler, max_pool_op, x, axes)) return *y;
  // A maximum of channels may skip a NaN, which their sum keeps.
  return reduce(assembler, "max", x, axes, [](Term a) {
    return term::max_channels(a) + term::sum_channels(term::if_equal(a, a, 0, a));
  });
}

}  // namespace convolt::onnx
