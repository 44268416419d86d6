#pragma once

#include "runtime/backend.hpp"

namespace convolt {

/// Operands for timing a problem's kernels. Floats are random, since zeros run faster than real
/// data does.
class TrialOperands {
 public:
  TrialOperands(Backend& backend, Stream& stream, const Problem& problem);

  /// See `time_work`.
  double time(const Kernel& kernel, double to_beat = 1e9);

 private:
  std::byte* allocated(std::size_t bytes);
  void* filled(const TensorType& type);

  Backend& backend_;
  Stream& stream_;
  std::vector<Buffer> buffers_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace convolt
