#include "backends/cuda/gpu.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/handle.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "core/fail.hpp"
#include "core/fork.hpp"
#include "core/text.hpp"

namespace convolt::cuda {
namespace {

/// The runtime has no way to ask this without making one.
bool has_context(int index) {
  using Query = int (*)(int device, unsigned* flags, int* active);
  static const auto query = reinterpret_cast<Query>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  return query == nullptr || query(index, &flags, &active) != 0 || active != 0;
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or a later call would report it again.
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device,
       "{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status));
}

Gpu Gpu::open(int index) {
  if (const cudaError_t status = cudaInitDevice(index, 0, 0)) {
    cudaGetLastError();
    fail(ErrorCode::unavailable, "it can't be opened ({}); see nvidia-smi",
         cudaGetErrorString(status));
  }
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
    // Text that is no number counts as 0, which asks for every fallback.
    capability = static_cast<int>(std::min<long>(capability, std::strtol(limit, nullptr, 10)));
  }
  return {index, attribute(cudaDevAttrMultiProcessorCount),
          static_cast<std::size_t>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)), capability};
}

std::shared_ptr<std::byte> Gpu::allocate(std::size_t bytes) const {
  const GpuScope scope(index);
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    std::size_t free = 0;
    std::size_t total = 0;
    cudaMemGetInfo(&free, &total);
    fail(ErrorCode::out_of_memory, "cuda:{} has {} free, but {} are needed", index,
         format_bytes(static_cast<int64_t>(free)), format_bytes(static_cast<int64_t>(bytes)));
  }
  check(status, "cudaMalloc");
  // Freeing waits for the device, so work that was enqueued earlier is safe.
  return {static_cast<std::byte*>(memory), [owner = index](std::byte* owned) {
            if (is_exiting()) return;
            const GpuScope its_own(owner);
            cudaFree(owned);
          }};
}

// Choosing a GPU that has been opened doesn't fail.
GpuScope::GpuScope(int index) {
  if (is_forked()) fail(ErrorCode::unavailable, "can't use cuda:{}: {}", index, gpu_after_fork);
  int current = index;
  cudaGetDevice(&current);
  if (current != index && cudaSetDevice(index) == cudaSuccess) previous_ = current;
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
}

GpuScope::~GpuScope() {
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  // A thread starts on GPU 0. Going back there would make a context of half a gigabyte on it.
  if (previous_ >= 0 && has_context(previous_)) cudaSetDevice(previous_);
}

}  // namespace convolt::cuda
