#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor_type.hpp"
#include "ir/attrs.hpp"

namespace convolt {

class Backprop;
class OnnxGraph;
class Operands;
struct Formula;
struct Problem;
struct Specialization;

using Types = std::vector<TensorType>;
using OnnxNames = std::vector<std::string>;

/// An operator: all that it means. Its family's header documents its operands and its settings.
struct OpDef {
  std::string_view name;

  /// Plain loops in double precision: the definition of what it computes. Null for a view, whose
  /// operands share their memory.
  void (*reference)(Operands& operands) = nullptr;

  /// Adds the nodes of the backward pass. Null for an operator that is never differentiated.
  void (*gradient)(Backprop& backprop) = nullptr;

  /// Only for operators that are bound by arithmetic.
  int64_t (*flops)(const Problem& problem) = nullptr;

  // The rest is for operators that may stand in a `Module`.

  /// The types of the outputs, from the settings and the inputs.
  Types (*infer)(const Problem& problem) = nullptr;

  /// Changes a node that depends on the mode or the precision, as a Module is lowered.
  void (*specialize)(const Specialization& lowering) = nullptr;

  /// Adds the ONNX nodes that solve the problem at any batch size, and returns their results. The
  /// inputs are those that are present. Null if ONNX can't express it.
  OnnxNames (*onnx)(OnnxGraph& onnx, const Problem& problem, const OnnxNames& inputs) = nullptr;

  /// The problem as a Formula with the same operands, if it is bound by memory and has one. It can
  /// then be fused with its neighbours, and needs no kernel of its own.
  std::optional<Formula> (*formula)(const Problem& problem) = nullptr;

  /// Whether every output has a gradient. Otherwise only the first has, and the others are kept for
  /// the backward pass.
  bool has_several_results = false;

  bool is_view() const { return reference == nullptr; }
};

/// An operator with its settings and its operands' types: all that a kernel may depend on.
struct Problem {
  const OpDef* op = nullptr;
  Attrs attrs;
  Types inputs;
  Types outputs;

  /// Not `present()` for an optional operand that is left out.
  const TensorType& input(int slot = 0) const;
  const TensorType& output(int slot = 0) const;

  /// By name, since a back end that is loaded on demand has its own copy of each `OpDef`.
  bool is(const OpDef& other) const { return op->name == other.name; }

  /// Empty unless its operator gives one.
  std::optional<Formula> formula() const;

  int64_t flops() const { return op->flops == nullptr ? 0 : op->flops(*this); }
};

/// "conv {ConvSettings{... groups=1}} (f16[8x3x32x32], ...) -> (f16[8x32x32x32])". Equal text means
/// an equal problem, so this is also the key of every cache.
std::string to_string(const Problem& problem);

}  // namespace convolt
