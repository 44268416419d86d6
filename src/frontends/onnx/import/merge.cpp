#include "frontends/onnx/import/merge.hpp"

#include "ir/operands.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/nn/activation.hpp"

namespace convolt::onnx {
namespace {

/// A result with several readers is computed again by each, so chains stay short.
constexpr std::size_t most_instructions = 40;
constexpr std::size_t most_inputs = 8;
constexpr std::size_t longest_name = 60;

Types types_of(const Assembler& assembler, const ValueIds& values) {
  Types types;
  for (const ValueId value : values) types.push_back(assembler.type(value));
  return types;
}

Shape domain_of(const Assembler& assembler, const ValueIds& inputs) {
  return convolt::domain_of({.inputs = types_of(assembler, inputs)});
}

/// Other activations are better left to the product before them.
bool is_part_of_activations(const Node& node) {
  return is_activation(&node, Activation::Kind::sigmoid) ||
         is_activation(&node, Activation::Kind::tanh);
}

/// Nothing is left to put together once it has a scale and a bias. Each reader that took it in
/// would only repeat its reductions and its gradient.
bool is_whole_norm(const Formula& formula, const ValueIds& inputs) {
  return inputs.size() > 2 && std::ranges::any_of(formula.instructions, &Instruction::reduces);
}

/// What `value` is in terms of one that differs between examples, if it is such an expression.
std::optional<Expression> definition_of(const Assembler& assembler, ValueId value) {
  const Node* node = assembler.producer(value);
  if (node == nullptr || !assembler.varies(value) ||
      (node->op != &formula_op && node->op != &reduce_op && !is_part_of_activations(*node))) {
    return {};
  }
  const Problem problem{
      node->op, node->attrs, types_of(assembler, node->inputs), {assembler.type(value)}};
  if (std::ranges::count_if(node->inputs, [&](ValueId x) { return assembler.varies(x); }) > 1 ||
      !summed_axes(problem.output(), convolt::domain_of(problem)).empty() ||
      node->attrs.get_or_default<ResultShape>().index_count > 0) {
    return {};
  }
  std::optional<Formula> formula = problem.formula();
  if (!formula || is_whole_norm(*formula, node->inputs)) return {};
  return Expression{std::move(*formula), node->inputs};
}

bool agree_on_channels(const Types& types) {
  int64_t channels = 1;
  return std::ranges::all_of(types, [&](const TensorType& type) {
    const int64_t own = shape_in_domain(type, 2)[1];
    if (channels == 1) channels = own;
    return own == 1 || own == channels;
  });
}

/// Two functions without branches that agree at this many points are the same.
bool computes(const Formula& formula, const Activation& activation) {
  std::vector<double> x;
  for (int i = -40; i <= 40; ++i) x.push_back(i * std::abs(i) * 0.0123);
  std::vector<double> y(x.size());
  const TensorType type{DType::f64, {std::ssize(x), 1}};
  void* const from[] = {x.data()};
  void* const to[] = {y.data()};
  Operands::run({&formula_op, formula, {type}, {type}}, from, to);
  return std::ranges::equal(x, y, [&](double input, double output) {
    return std::abs(output - activation(input)) <=
           1e-7 * std::abs(input);  // Constants are float32.
  });
}

std::optional<Activation> as_activation(const Expression& expression) {
  const auto is_smooth = [](const Instruction& instruction) {
    return instruction.operands.size() <= 2 && instruction.primitive != Primitive::floor;
  };
  const Formula& formula = expression.formula;
  if (expression.inputs.size() > 1 || formula.knows_channels() ||
      !std::ranges::all_of(formula.instructions, is_smooth)) {
    return {};
  }
  for (const Activation::Kind kind : {Activation::Kind::gelu, Activation::Kind::silu}) {
    if (computes(formula, {kind})) return Activation{kind};
  }
  return {};
}

}  // namespace

std::optional<Expression> merged(const Assembler& assembler, const Expression& expression) {
  std::vector<std::optional<Expression>> definitions;
  ValueIds inputs;
  std::string name;
  for (const ValueId input : expression.inputs) {
    const auto& definition = definitions.emplace_back(definition_of(assembler, input));
    for (const ValueId read : definition ? definition->inputs : ValueIds{input}) {
      if (std::ranges::count(inputs, read) == 0) inputs.push_back(read);
    }
    if (definition && definition->formula.name.size() > name.size())
      name = definition->formula.name;
  }
  const Types types = types_of(assembler, inputs);
  if (name.empty() || inputs.size() > most_inputs || !agree_on_channels(types) ||
      std::ranges::count_if(inputs, [&](ValueId x) { return assembler.varies(x); }) > 1) {
    return {};
  }

  FormulaBuilder builder(types);
  const auto read = [&](ValueId value) {
    return builder.input(static_cast<int>(std::ranges::find(inputs, value) - inputs.begin()));
  };
  const auto splice = [&](const Expression& part, const Terms& operands) {
    const int64_t channels = domain_of(assembler, part.inputs)[1];
    return builder.splice(part.formula, operands, channels)[part.formula.outputs[0]];
  };
  Terms operands;
  for (const std::optional<Expression>& definition : definitions) {
    if (!definition) {
      operands.push_back(read(expression.inputs[operands.size()]));
      continue;
    }
    const Expression& inner = *definition;
    Terms own;
    std::ranges::transform(inner.inputs, std::back_inserter(own), read);
    operands.push_back(splice(inner, own));
  }
  if (name.size() < longest_name) name += '+' + expression.formula.name;
  Formula formula = builder.finish(name, {splice(expression, operands)});
  if (formula.instructions.size() > most_instructions) return {};
  return Expression{std::move(formula), inputs};
}

ValueId add_expression(Assembler& assembler, const Expression& expression, const Shape& shape,
                       int64_t index_count) {
  if (domain_of(assembler, expression.inputs) != shape || index_count > 0) {
    return assembler.add(reduce_op,
                         {expression.formula, ResultShape{without_batch(shape), index_count}},
                         expression.inputs);
  }
  if (const std::optional<Activation> activation = as_activation(expression))
    return assembler.add(activation_op, *activation, expression.inputs);
  return assembler.add(formula_op, expression.formula, expression.inputs);
}

}  // namespace convolt::onnx
