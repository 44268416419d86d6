#include "ops/random_formula.hpp"

#include "core/sampling.hpp"
#include "ops/formula/formula.hpp"

namespace convolt::test {
namespace {

using namespace term;

class Dice {
 public:
  explicit Dice(int seed) : random_(seed, RandomUse::filler, 7) {}

  int64_t roll(std::size_t count) { return below(count, random_.at(draws_++).word[0]); }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[roll(choices.size())];
  }

  /// With about one axis in three set to 1.
  Shape thinned(Shape shape) {
    for (int64_t& size : shape) size = roll(3) == 0 ? 1 : size;
    return shape;
  }

 private:
  Random random_;
  int draws_ = 0;
};

/// Every result stays near 1, away from any pole, and continuous in its operands, so that rounding
/// errors stay small.
Term random_term(Dice& dice, Term a, Term b) {
  switch (dice.roll(13)) {
    case 0: return (a + b) * 0.5;
    case 1: return (a - b * 0.4) * 0.7;
    case 2: return tanh(a * b + 0.5);
    case 3: return a / (b * b + 1);
    case 4: return exp(a * a * -1);
    case 5: return expm1(a * 0.3) + 0.5;
    case 6: return log(a * a + 1.5);
    case 7: return rsqrt(a * a + 1) + (sqrt(b * b + 1) - floor(sigmoid(a) * 0.5 - 1.75)) * 0.1;
    case 8: return sigmoid(a) * softplus(b);
    case 9: return normal_cdf(a);
    case 10: return if_less(a, b, a, b) + if_at_most(a, 0.2, 0.2, a) * 0.3;
    case 11: return a - mean_channels(b) * 0.3;
    default: return a * 0.5 + max_channels(b) * 0.5;
  }
}

}  // namespace

RandomFormula::RandomFormula(int seed, DType dtype) : problem{&formula_op} {
  Dice dice(seed);
  const int64_t channels = dice.pick<int64_t>({1, 3, 8, 12, 40, 96, 331, 2104});
  Shape domain{dice.pick<int64_t>({1, 2, 5}), channels};
  for (int64_t axes = dice.roll(channels > 100 ? 2 : 4); axes > 0; --axes)
    domain.push_back(dice.pick<int64_t>({1, 2, 3, 8}));
  if (channels < 10 && domain.size() > 2) domain.back() *= 9;
  const auto type_of_shape = [&](const Shape& shape) {
    return TensorType{dice.roll(4) == 0 && dtype != DType::f64 ? DType::f32 : dtype, shape};
  };

  problem.inputs.push_back(type_of_shape(domain));
  for (int64_t more = dice.roll(4); more > 0; --more)
    problem.inputs.push_back(
        type_of_shape(dice.pick<Shape>({domain, dice.thinned(domain), {channels}})));
  FormulaBuilder builder(problem.inputs);
  Terms terms{builder.input()};
  for (int slot = 1; slot < std::ssize(problem.inputs); ++slot) {
    terms.push_back(builder.input(slot));
    terms.push_back(random_term(dice, terms[terms.size() - 2], terms.back()));
  }
  if (dice.roll(5) == 0) terms.push_back(if_equal(builder.channel(channels), 2, 0.5, terms.back()));
  for (int64_t more = dice.roll(5); more > 0; --more) {
    const Term other = dice.pick(terms);
    terms.push_back(random_term(dice, terms.back(), other));
  }

  Shape summed = dice.thinned(dice.thinned(domain));
  summed[1] = channels;
  Terms results;
  for (int64_t count = 1 + dice.roll(3); count > 0; --count) {
    Term result = results.empty() ? terms.back() : dice.pick(terms);
    Shape shape = dice.roll(2) == 0 ? domain : summed;
    // A sum that cancels would be compared with too small a typical size.
    if (shape != domain) result = result + 2;
    if (dice.roll(4) == 0) {
      result = mean_channels(result + 2);
      shape[1] = 1;
    }
    results.push_back(result);
    problem.outputs.push_back(type_of_shape(shape));
  }
  problem.attrs = builder.finish("random", results);

  for (const TensorType& type : problem.inputs) {
    const Random random(seed, RandomUse::filler, operands.inputs.size());
    operands.inputs.push_back(uniform(type.shape, -1, 1, random).to(type.dtype, type.layout));
  }
  for (const TensorType& type : problem.outputs)
    operands.outputs.emplace_back(type.shape, type.dtype, type.layout);
}

}  // namespace convolt::test
