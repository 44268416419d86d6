#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

namespace convolt::cuda {

/// Throws unless `status` is success, naming `call`.
void check(cudaError_t status, std::string_view call);

/// What kernels need to know about their GPU.
struct Gpu {
  int index = 0;
  int multiprocessors = 0;
  std::size_t shared_bytes = 0;  ///< The most that one block can ask for.

  /// 90 for Hopper: the lowest of the GPU's own, the one that this build's kernels were compiled
  /// for, and the variable CONVOLT_CUDA_CAPABILITY, with which the fallbacks are tested.
  int capability = 0;

  /// Throws `ErrorCode::unavailable` if this build has no code for it.
  static Gpu open(int index);

  /// Memory that any thread may free at any time. Throws `ErrorCode::out_of_memory`.
  std::shared_ptr<std::byte> allocate(std::size_t bytes) const;

  /// Whether a kernel may start while the one before it is ending.
  bool overlaps_launches() const { return capability >= 90; }
};

/// Makes a GPU the thread's current one, and permits calls such as cudaMalloc while the caller
/// captures a graph. Leaves the caller's choices as it found them, but doesn't go back to a GPU
/// that nothing has used. Throws `ErrorCode::unavailable` in the child of a fork.
class GpuScope {
 public:
  explicit GpuScope(int index);
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;
  ~GpuScope();

 private:
  int previous_ = -1;
  cudaStreamCaptureMode capture_mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace convolt::cuda
