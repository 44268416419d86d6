#pragma once

#include "ir/formula.hpp"

namespace convolt {

class FormulaBuilder;

/// A value in a formula that is being written, or a number. Terms compute as numbers do:
///
///     const Term centred = x - mean_channels(x);
///     const Term y = centred * rsqrt(mean_channels(centred * centred) + eps);
///
/// One of a function's terms has to be more than a number.
class Term {
 public:
  Term(double number) : number_(number) {}

  /// 1 if it doesn't vary with the channel, and else the count of the channels.
  int64_t channels() const { return channels_; }

  /// Each element's index among those.
  Term channel() const;

  /// Whether both are the same instruction. A builder keeps one copy of equal ones.
  bool is(const Term& other) const {
    return builder_ != nullptr && builder_ == other.builder_ && index_ == other.index_;
  }

 private:
  friend class FormulaBuilder;
  friend Term apply_primitive(Primitive primitive, const std::vector<Term>& operands);

  Term(FormulaBuilder* builder, int index, int64_t channels)
      : builder_(builder), index_(index), channels_(channels) {}

  FormulaBuilder* builder_ = nullptr;  ///< Null for a number.
  int index_ = 0;
  int64_t channels_ = 1;
  double number_ = 0;
};

/// Writes a Formula. It keeps one copy of equal instructions, and only those that an output needs.
class FormulaBuilder {
 public:
  /// `inputs` are the types of the node's inputs.
  explicit FormulaBuilder(Types inputs) : inputs_(std::move(inputs)) {}
  FormulaBuilder(const FormulaBuilder&) = delete;
  FormulaBuilder& operator=(const FormulaBuilder&) = delete;

  Term input(int slot = 0);

  /// Unlike a bare number, it may meet other numbers.
  Term constant(double value) { return add({Primitive::constant, {}, value}, 1); }

  /// Each element's index among so many channels.
  Term channel(int64_t count);

  /// Adds another formula's instructions, in which `inputs` stand for its inputs. Returns a term
  /// for each instruction.
  std::vector<Term> splice(const Formula& formula, const std::vector<Term>& inputs,
                           int64_t channels);

  Formula finish(std::string name, const std::vector<Term>& outputs);

 private:
  friend Term apply_primitive(Primitive primitive, const std::vector<Term>& operands);

  int index_of(const Term& term);
  Term add(const Instruction& instruction, int64_t channels);

  Types inputs_;
  std::vector<Instruction> instructions_;
};

Term apply_primitive(Primitive primitive, const std::vector<Term>& operands);

inline Term operator+(Term a, Term b) { return apply_primitive(Primitive::add, {a, b}); }
inline Term operator-(Term a, Term b) { return apply_primitive(Primitive::subtract, {a, b}); }
inline Term operator*(Term a, Term b) { return apply_primitive(Primitive::multiply, {a, b}); }
inline Term operator/(Term a, Term b) { return apply_primitive(Primitive::divide, {a, b}); }

/// The functions of terms are in a namespace of their own, so that they hide none of <cmath>'s.
namespace term {

inline Term exp(Term a) { return apply_primitive(Primitive::exp, {a}); }
inline Term expm1(Term a) { return apply_primitive(Primitive::expm1, {a}); }
inline Term log(Term a) { return apply_primitive(Primitive::log, {a}); }
inline Term sqrt(Term a) { return apply_primitive(Primitive::sqrt, {a}); }
inline Term rsqrt(Term a) { return apply_primitive(Primitive::rsqrt, {a}); }
inline Term floor(Term a) { return apply_primitive(Primitive::floor, {a}); }
inline Term tanh(Term a) { return apply_primitive(Primitive::tanh, {a}); }
inline Term sigmoid(Term a) { return apply_primitive(Primitive::sigmoid, {a}); }
inline Term softplus(Term a) { return apply_primitive(Primitive::softplus, {a}); }
inline Term normal_cdf(Term a) { return apply_primitive(Primitive::normal_cdf, {a}); }
inline Term remainder(Term a, Term b) { return apply_primitive(Primitive::remainder, {a, b}); }
inline Term normal_density(Term a) { return exp(a * a * -0.5) * 0.3989422804014327; }

inline Term if_less(Term a, Term b, Term then, Term otherwise) {
  return apply_primitive(Primitive::if_less, {a, b, then, otherwise});
}

inline Term if_at_most(Term a, Term b, Term then, Term otherwise) {
  return apply_primitive(Primitive::if_at_most, {a, b, then, otherwise});
}

inline Term if_equal(Term a, Term b, Term then, Term otherwise) {
  return apply_primitive(Primitive::if_equal, {a, b, then, otherwise});
}

// Over the term's own `channels`.

inline Term sum_channels(Term a) { return apply_primitive(Primitive::sum_channels, {a}); }
inline Term max_channels(Term a) { return apply_primitive(Primitive::max_channels, {a}); }
inline Term mean_channels(Term a) { return sum_channels(a) * (1.0 / a.channels()); }

}  // namespace term
}  // namespace convolt
