#pragma once

#include "frontends/onnx/import/batch_trial.hpp"
#include "ir/module.hpp"

namespace convolt::onnx {

/// Follows the examples of a batch through a Module that takes the whole batch as one example, in
/// order to prove that it never combines them.
class BatchAxes {
 public:
  /// Each input has the `count` examples one after the other.
  BatchAxes(const Module& module, int64_t count);

  /// Empty for a constant, and if the examples have been combined.
  std::optional<Batched> find(const Operand& x) const;

 private:
  void follow(const Module& module, const Node& node);

  int64_t count_;
  /// By value: how far apart the examples lie among its elements in logical order. 0 if it is the
  /// same for all, and negative if they have been combined.
  Ints strides_;
};

}  // namespace convolt::onnx
