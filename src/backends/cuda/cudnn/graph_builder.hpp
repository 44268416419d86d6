#pragma once

#include "backends/cuda/cudnn/plans.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {

cudnnDataType_t cudnn_type(DType dtype);

/// Puts an `OperationGraph` together. A tensor's type may have strides.
class GraphBuilder {
 public:
  /// It lies `offset` bytes into an operand. The one temporary is the `OperationGraph`'s own.
  Descriptor tensor(const TensorType& type, OperandPlace place, std::size_t offset = 0);

  /// Float32 scratch memory in which an engine adds up products, in an order of its own.
  Descriptor accumulator(const TensorType& like, std::size_t offset);

  /// A value that passes from one operation to the next without being stored.
  Descriptor virtual_tensor(const TensorType& type);

  /// A float32 of four axes, which the host passes.
  Descriptor scalar(float value);

  void add(const Descriptor& operation) { operations_.push_back(operation); }

  // These add an operation that writes `y`, and return `y`.

  Descriptor pointwise(cudnnPointwiseMode_t mode, const Descriptor& x,
                       const std::optional<Descriptor>& other, const Descriptor& y);
  Descriptor product(const Descriptor& a, const Descriptor& b, const Descriptor& y);
  Descriptor sum(const Descriptor& x, const Descriptor& y);

  /// The same elements with other sizes and strides.
  Descriptor view(const Descriptor& x, const Descriptor& y);

  OperationGraph finish(std::size_t scratch_bytes = 0) const;

 private:
  using Address = std::function<void*(const Launch&)>;

  Descriptor stored(const TensorType& type, Address address);

  std::vector<Descriptor> operations_;
  std::vector<Address> addresses_;
  int64_t next_virtual_id_ = 100;
};

}  // namespace convolt::cuda
