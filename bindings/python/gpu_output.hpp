#pragma once

#include <memory>

#include "convolt/device_tensor.hpp"

namespace convolt::python {

/// An output in a GPU's memory. Allocating and freeing such memory waits for the whole GPU, so that
/// of an output that is gone serves a later one. The order of their stream keeps that safe.
class GpuOutput {
 public:
  /// Of any contents, for work on this stream.
  GpuOutput(const DeviceStream& stream, const TensorSpec& spec);

  /// It keeps the memory from serving another output.
  DeviceTensor tensor() const;

  /// Says that work on another stream may read it, so that it is freed in the end.
  void leave_its_stream();

 private:
  struct Loan;
  std::shared_ptr<Loan> loan_;
};

}  // namespace convolt::python
