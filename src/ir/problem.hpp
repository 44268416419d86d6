#pragma once

#include <string>
#include <vector>

#include "core/tensor_type.hpp"
#include "ir/attrs.hpp"

namespace convolt {

class Backprop;
class Operands;
struct Problem;

/// An operator. Its family's header documents its operands; see `Attrs` for its settings.
struct OpDef {
  std::string_view name;

  /// Plain loops in double precision: the definition of what it computes. Null for a view, whose
  /// output is its input's memory.
  void (*reference)(Operands& operands) = nullptr;

  /// Adds the nodes of the backward pass. Null for an operator that is never differentiated.
  void (*gradient)(Backprop& backprop) = nullptr;

  /// Only for operators that are bound by arithmetic.
  int64_t (*flops)(const Problem& problem) = nullptr;

  bool is_view() const { return reference == nullptr; }
};

/// An operator with its settings and its operands' types: all that a kernel may depend on.
struct Problem {
  const OpDef* op = nullptr;
  Attrs attrs;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;

  /// Not `present()` for an optional operand that is left out.
  const TensorType& input(int slot = 0) const;
  const TensorType& output(int slot = 0) const;

  /// By name, since a back end that is loaded on demand has its own copy of each `OpDef`.
  bool is(const OpDef& other) const { return op->name == other.name; }

  int64_t flops() const { return op->flops == nullptr ? 0 : op->flops(*this); }
};

/// "conv {ConvSettings{... groups=1}} (f16[8x3x32x32], ...) -> (f16[8x32x32x32])". Equal text means
/// an equal problem, so this is also the key of every cache.
std::string to_string(const Problem& problem);

}  // namespace convolt
