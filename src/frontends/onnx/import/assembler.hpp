#pragma once

#include <set>

#include "frontends/onnx/import/operand.hpp"
#include "ir/module_builder.hpp"
#include "passes/strided_view.hpp"

namespace convolt::onnx {

using OperandList = std::vector<Operand>;

/// Puts a Module together from operations on `Operand`s. It computes those on constants itself.
class Assembler {
 public:
  /// `origin` is what errors call the file. Folding may make so many elements in all.
  Assembler(std::string origin, int64_t most_folded)
      : origin_(std::move(origin)), most_folded_(most_folded) {}

  ModuleBuilder& builder() { return builder_; }
  TensorType type(ValueId value) const { return builder_.type(value); }

  /// Keeps layers and parameters from having this name.
  void reserve(const std::string& name);

  /// The first initializer of which several parameters hold the same values, which training would
  /// let drift apart. `sizes` has each one's count of values.
  std::optional<std::string> untied_initializer(const std::map<std::string, int64_t>& sizes) const;

  /// Further nodes belong to a layer that is called much as `name` is.
  void begin_layer(const std::string& name, const std::string& type);

  /// Adds a node, and returns its first output.
  ValueId add(const OpDef& op, Attrs attrs, ValueIds inputs);

  /// Null for an input, a parameter or a constant. The next node that is added ends its life.
  const Node* producer(ValueId value) const;

  /// Whether it differs from one example to the next.
  bool varies(ValueId value) const { return !invariant_.contains(value); }

  /// A value that is `x` in this placement, with a row for each example.
  ValueId place(const Operand& x, const Placement& placement);

  /// The same for an operand that its reader repeats for each example. So a constant, which must
  /// have a size of 1 in group 0, has a single row. It becomes a parameter if it `may_be_learned`
  /// and looks so.
  ValueId place_shared(const Operand& x, const Placement& placement, ParameterRole role,
                       bool may_be_learned);

  /// Says that the preprocessing is over, so that constants may be learned ones from here on.
  void expect_weights() { has_weights_ = true; }

  /// A constant as a parameter. Its elements go into `shape`, after a matrix `is_transposed`.
  ValueId parameter(const Operand& x, ParameterRole role, const Shape& shape,
                    bool is_transposed = false);

  /// The result of an operator whose operands and result all have this placement.
  Operand apply(const OpDef& op, const Attrs& attrs, const OperandList& inputs,
                const Placement& placement, const Shape& shape);

  /// Runs the operator's reference loop on constants. The result is f64.
  Tensor fold(const OpDef& op, const Attrs& attrs, const std::vector<Tensor>& inputs,
              const Shape& shape);

  /// A constant's elements in this placement.
  static Tensor placed_values(const Operand& x, const Placement& placement);

  /// The other way: a constant of this shape, from what `fold` gave.
  static Operand folded(const Tensor& values, const Placement& placement, const Shape& shape,
                        Kind kind);

  /// To be called before so many elements of a constant are made. Refuses to pass the limit.
  void spend(int64_t elements);

  /// The value's elements, in the last value that did more than rearrange them.
  StridedView view_of(ValueId value) const;

  /// The parts of a value along an axis.
  ValueIds split(ValueId value, int64_t axis, const Ints& sizes);

 private:
  struct Declared {
    const void* data;
    ParameterRole role;
    bool is_transposed;
    bool is_uniform;
    ValueId value;
  };

  ValueIds add_node(const OpDef& op, Attrs attrs, ValueIds inputs);
  ValueIds rearrange(const OpDef& op, const Attrs& attrs, ValueId input);
  ValueId settle(ValueId value, const std::optional<StridedView>& view);
  ValueId reshape(ValueId value, const Shape& shape);
  ValueId arrange(ValueId value, const Ints& order, const Shape& shape, const Placement& placement);
  bool looks_learned(const Operand& x) const;

  std::string origin_;
  int64_t most_folded_;
  int64_t folded_ = 0;
  bool has_weights_ = false;
  ModuleBuilder builder_;
  std::set<std::string> layer_names_;
  std::set<std::string> parameter_names_;
  std::multimap<std::string, Declared> declared_;  ///< By source.
  std::map<ValueId, std::size_t> producers_;
  std::set<ValueId> invariant_;
  std::map<ValueId, StridedView> views_;
  std::map<std::string, ValueIds> rearranged_;  ///< By the text of the node that did it.
};

/// Whether all of a constant's elements are equal.
bool is_uniform(const Operand& x);

}  // namespace convolt::onnx
