#include "backends/cuda/gpu.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/kernels/kernels.hpp"
#include "core/fail.hpp"

namespace convolt::cuda {

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or a later call would report it again.
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device,
       "{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status));
}

Gpu Gpu::open(int index) {
  const GpuScope scope(index);
  const auto attribute = [index](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, index), "cudaDeviceGetAttribute");
    return value;
  };
  cudaFuncAttributes compiled{};
  if (const cudaError_t status = cudaFuncGetAttributes(&compiled, any_kernel())) {
    cudaGetLastError();
    fail(ErrorCode::unavailable, "its kernels don't load on this GPU of capability {}.{} ({})",
         attribute(cudaDevAttrComputeCapabilityMajor), attribute(cudaDevAttrComputeCapabilityMinor),
         cudaGetErrorString(status));
  }
  int capability = compiled.ptxVersion;
  if (const char* limit = std::getenv("CONVOLT_CUDA_CAPABILITY")) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): 0 asks for every fallback.
    capability = std::min(capability, std::atoi(limit));
  }
  return {index, attribute(cudaDevAttrMultiProcessorCount),
          static_cast<std::size_t>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)), capability};
}

// A failure here shows in the call that follows.
GpuScope::GpuScope(int index) noexcept {
  int current = index;
  cudaGetDevice(&current);
  if (current != index && cudaSetDevice(index) == cudaSuccess) previous_ = current;
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
}

GpuScope::~GpuScope() {
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  if (previous_ >= 0) cudaSetDevice(previous_);
}

}  // namespace convolt::cuda
