#include "backends/cuda/generated/formula.hpp"

#include <map>
#include <mutex>

#include "backends/cuda/generated/nvrtc.hpp"
#include "backends/cuda/generated/source.hpp"
#include "backends/cuda/stream.hpp"
#include "core/fail.hpp"

namespace convolt::cuda {

#if CUDART_VERSION >= 12080
namespace {

/// The GPU's own, whatever this build's other kernels were compiled for.
int capability_of(const Gpu& gpu) {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu.index),
        "cudaDeviceGetAttribute");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu.index),
        "cudaDeviceGetAttribute");
  return 10 * major + minor;
}

/// Code stays loaded until the process ends, as the built-in kernels do, since a recorded graph may
/// outlive its program.
const void* loaded(const std::string& source, const Gpu& gpu) {
  struct Loaded {
    std::string code;
    cudaKernel_t kernel = nullptr;
  };
  static std::mutex mutex;
  static std::map<std::pair<int, std::string>, Loaded> all;
  const std::scoped_lock lock(mutex);
  Loaded& entry = all[{gpu.index, source}];
  if (entry.kernel != nullptr) return entry.kernel;

  entry.code = compile_source(std::string(gpu_intrinsics()) + source, capability_of(gpu));
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, entry.code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "cudaLibraryLoadData");
  check(cudaLibraryGetKernel(&kernel, library, generated_kernel_name), "cudaLibraryGetKernel");
  // This puts it on the GPU now, and not in the middle of a recording.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes");
  return entry.kernel = kernel;
}

void enqueue(const Schedule& schedule, const void* kernel, const Launch& launch) {
  std::vector<void*> addresses = schedule.addresses(launch);
  void* parameters[] = {static_cast<void*>(addresses.data())};
  const CudaStream& stream = CudaStream::of(launch);
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{static_cast<unsigned>(schedule.blocks()),
                                  static_cast<unsigned>(schedule.threads()),
                                  0,
                                  stream.get(),
                                  &early,
                                  stream.gpu().overlaps_launches() ? 1U : 0U};
  check(cudaLaunchKernelExC(&config, kernel, parameters), "a kernel's launch");
}

}  // namespace

Kernel formula_kernel(const Problem& problem, const Gpu& gpu) {
  const FormulaPlan plan = FormulaPlan::of(problem, gpu.multiprocessors);
  std::vector<const void*> kernels;
  kernels.reserve(plan.kernels.size());
  for (const Schedule& schedule : plan.kernels) kernels.push_back(loaded(source_of(schedule), gpu));
  const auto run = [plan, kernels](const Launch& launch) {
    for (std::size_t i = 0; i < kernels.size(); ++i) enqueue(plan.kernels[i], kernels[i], launch);
  };
  return {run, plan.scratch_bytes};
}

#else

Kernel formula_kernel(const Problem&, const Gpu&) {
  fail(ErrorCode::unsupported,
       "its kernel is generated, which takes a build with CUDA 12.8 or later");
}

#endif

}  // namespace convolt::cuda
