// The gradient of a formula is another formula. It computes the forward values again from the
// inputs, which costs less than to store and read them.

#include <map>

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

using namespace term;

/// Reverse-mode differentiation, which takes every row of the domain by itself.
class Adjoints {
 public:
  Adjoints(const Formula& formula, Terms values, Term output_gradient)
      : instructions_(formula.instructions), values_(std::move(values)), adjoints_(values_.size()) {
    const bool is_repeated = values_[formula.outputs[0]].channels() == 1;
    adjoints_[formula.outputs[0]] = is_repeated ? sum_channels(output_gradient) : output_gradient;
    for (auto i = std::ssize(values_) - 1; i >= 0; --i) {
      if (const std::optional<Term> adjoint = adjoints_[i])
        propagate(instructions_[i], values_[i], *adjoint);
    }
  }

  std::optional<Term> of(std::size_t instruction) const { return adjoints_[instruction]; }

 private:
  /// If the instruction is x - mean_channels(x), that of x.
  std::optional<int> before_centring(int centred) const {
    if (instructions_[centred].primitive != Primitive::subtract) return {};
    const int x = instructions_[centred].operands[0];
    const int mean = instructions_[centred].operands[1];
    if (values_[x].channels() == 1 || !mean_channels(values_[x]).is(values_[mean])) return {};
    return x;
  }

  void add_to(int instruction, Term part, bool negative = false) {
    std::optional<Term>& sum = adjoints_[instruction];
    sum = !sum ? (negative ? part * -1 : part) : negative ? *sum - part : *sum + part;
  }

  /// A variance doesn't change with the mean that it is taken about. Leaving that path out spares a
  /// norm's gradient the wait for one sum over the channels before it can start the next.
  void propagate_square(int x, Term dy) {
    const int receiver = dy.channels() == 1 ? before_centring(x).value_or(x) : x;
    add_to(receiver, dy * 2 * values_[x]);
  }

  void propagate(const Instruction& instruction, Term y, Term dy) {
    const auto x = [&](int i) { return values_[instruction.operands[i]]; };
    const auto give = [&](int i, Term part, bool negative = false) {
      // An operand that was repeated for each channel gets the sum.
      if (x(i).channels() < y.channels()) {
        part = part.channels() > 1 ? sum_channels(part) : part * static_cast<double>(y.channels());
      }
      add_to(instruction.operands[i], part, negative);
    };
    switch (instruction.primitive) {
      case Primitive::input:
      case Primitive::constant:
      case Primitive::channel:
      case Primitive::floor: return;
      case Primitive::exp: return give(0, dy * y);
      case Primitive::expm1: return give(0, dy * (y + 1));
      case Primitive::log: return give(0, dy / x(0));
      case Primitive::rsqrt: return give(0, dy * y * (y * y * -0.5));
      case Primitive::sqrt: return give(0, dy * 0.5 / y);
      case Primitive::tanh: return give(0, dy * (1 - y * y));
      case Primitive::sigmoid: return give(0, dy * (y * (1 - y)));
      case Primitive::softplus: return give(0, dy * sigmoid(x(0)));
      case Primitive::normal_cdf: return give(0, dy * normal_density(x(0)));
      case Primitive::add:
      case Primitive::subtract:
        give(0, dy);
        return give(1, dy, instruction.primitive == Primitive::subtract);
      case Primitive::multiply:
        if (instruction.operands[0] == instruction.operands[1])
          return propagate_square(instruction.operands[0], dy);
        give(0, dy * x(1));
        return give(1, dy * x(0));
      case Primitive::divide: give(0, dy / x(1)); return give(1, dy / x(1) * y, true);
      case Primitive::remainder: give(0, dy); return give(1, dy * ((x(0) - y) / x(1)), true);
      case Primitive::if_less:
      case Primitive::if_at_most:
      case Primitive::if_equal:
        give(2, apply_primitive(instruction.primitive, {x(0), x(1), dy, 0}));
        return give(3, apply_primitive(instruction.primitive, {x(0), x(1), 0, dy}));
      case Primitive::sum_channels: return give(0, dy);
      case Primitive::max_channels: {
        const Term wins = if_equal(x(0), y, 1, 0);  // A tie is shared evenly.
        return give(0, wins * (dy / sum_channels(wins)));
      }
    }
  }

  const std::vector<Instruction>& instructions_;
  Terms values_;
  std::vector<std::optional<Term>> adjoints_;
};

struct Results {
  Terms terms;
  ValueIds values;
};

}  // namespace

void differentiate_formula(Backprop& backprop) {
  const auto formula = backprop.attrs().get<Formula>();
  const Shape domain = domain_of(backprop.graph().problem(backprop.node()));
  ValueIds inputs = backprop.node().inputs;
  inputs.push_back(backprop.output_gradient());
  Types types;
  for (const ValueId input : inputs) types.push_back(backprop.graph().type(input));
  FormulaBuilder builder(types);
  Terms terms;
  for (int slot = 0; slot < std::ssize(inputs); ++slot) terms.push_back(builder.input(slot));
  const Adjoints adjoints(formula, builder.splice(formula, terms, domain[1]), terms.back());

  // One node can sum along only one set of axes. What isn't summed joins the first.
  std::map<Ints, Results> nodes;
  for (std::size_t i = 0; i < formula.instructions.size(); ++i) {
    const Instruction& instruction = formula.instructions[i];
    if (instruction.primitive != Primitive::input || !backprop.wants(instruction.slot())) continue;
    Results& results = nodes[summed_axes(types[instruction.slot()], domain)];
    results.terms.push_back(adjoints.of(i).value_or(0));
    results.values.push_back(backprop.gradient_for(instruction.slot()));
  }
  if (nodes.size() > 1 && nodes.begin()->first.empty()) {
    const Results whole = nodes.extract(nodes.begin()).mapped();
    Results& first = nodes.begin()->second;
    first.terms.insert(first.terms.begin(), whole.terms.begin(), whole.terms.end());
    first.values.insert(first.values.begin(), whole.values.begin(), whole.values.end());
  }
  for (const auto& [axes, results] : nodes) {
    const Node node =
        formula_node(builder.finish(formula.name + "_grad", results.terms), inputs, results.values);
    backprop.add(formula_op, node.attrs, node.inputs, node.outputs);
  }
}

}  // namespace convolt
