#pragma once

#include "convolt/tensor.hpp"
#include "ir/keys.hpp"
#include "ir/problem.hpp"

namespace convolt {

/// ONNX's nodes and constants, as each operator's `onnx` rule adds them.
class OnnxGraph {
 public:
  using Name = std::string;

  static constexpr int opset = 17;

  struct Operation {
    std::string op;
    OnnxNames inputs;
    OnnxNames outputs;
    Keys attributes;
  };

  /// Names a value whose first axis is the batch.
  void set_batch_source(Name value) { batch_source_ = std::move(value); }

  /// The shape of a batch of such examples, as a tensor.
  Name batch_shape(const Shape& example);

  /// What the names of further nodes start with.
  void set_scope(std::string scope) { scope_ = std::move(scope); }

  /// Adds a node, and returns the name of its output. An empty input is one that is left out.
  Name add(std::string_view op, OnnxNames inputs, Keys attributes = {}) {
    return add_with_outputs(1, op, std::move(inputs), std::move(attributes))[0];
  }

  OnnxNames add_with_outputs(std::size_t count, std::string_view op, OnnxNames inputs,
                             Keys attributes);

  /// Makes `value` available under this very name.
  void publish(const Name& value, const Name& name);

  /// Adds an f32 or i64 tensor. Without a name, it gets one in the scope.
  Name constant(const Tensor& tensor, Name name = {});
  Name scalar(double value) {
    return constant(Tensor::from(std::vector{value}, {}).to(DType::f32));
  }
  Name integers(const Ints& values) { return constant(Tensor::from(values, {std::ssize(values)})); }

  /// Adds axes of size 1 at the end, since ONNX broadcasts from the last axis and we from the
  /// first.
  Name with_axes(const Name& value, int rank, int wanted);

  /// A value for each channel, ready to broadcast over a tensor of `type`.
  Name by_channel(const Name& vector, const TensorType& type) {
    return with_axes(vector, 1, type.rank() - 1);
  }

  /// Pads the spatial axes.
  Name padded(const Name& value, const Ints& before, const Ints& after, double filling);

  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<std::pair<Name, Tensor>>& constants() const { return constants_; }

 private:
  Name new_name(std::string_view kind);

  Name batch_source_;
  std::string scope_;
  int names_ = 0;
  std::vector<Operation> operations_;
  std::vector<std::pair<Name, Tensor>> constants_;
};

/// One list after the other.
Ints joined(Ints first, const Ints& second);

}  // namespace convolt
