#pragma once

#include "frontends/onnx/import/assembler.hpp"
#include "ops/formula/formula.hpp"

// Element-wise operations and reductions. Each becomes a formula, into which the formulas before it
// are merged as long as all read just one computed tensor. That puts together again what exporters
// take apart, such as layer norm or GELU, in whatever way they wrote it.

namespace convolt::onnx {

struct Elementwise {
  std::string name;
  std::function<Term(const Terms&)> body;
  Kind kind = Kind::floating;  ///< Of the result.
  /// What a learned constant among the operands is. Unset if there can be none.
  std::optional<ParameterRole> role;
  /// The axes that the body's reductions run over, if it has any.
  std::optional<Ints> channels;
  /// An operator that does the same to computed operands of one shape, and that back ends can fuse.
  const OpDef* native = nullptr;
  Attrs native_attrs;
};

/// Rounded toward zero.
Term truncated(Term x);

/// The operands broadcast against each other.
Operand compute(Assembler& assembler, const Elementwise& operation, OperandList inputs);

/// The same for a function that has no more to it.
Operand compute(Assembler& assembler, const std::string& name, const OperandList& inputs,
                const std::function<Term(const Terms&)>& body);

// The results of these have a size of 1 along `axes`.

/// `body` gets those axes as its channels, and has to combine them. Unless `index_count` is 0, its
/// results are indices below that.
Operand reduce(Assembler& assembler, const std::string& name, const Operand& x, const Ints& axes,
               const std::function<Term(Term)>& body, int64_t index_count = 0);

Operand sum(Assembler& assembler, const Operand& x, const Ints& axes);
Operand mean(Assembler& assembler, const Operand& x, const Ints& axes);
Operand maximum(Assembler& assembler, const Operand& x, const Ints& axes);

}  // namespace convolt::onnx
