#include "backends/cuda/generated/kernel.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <mutex>

#include "backends/cuda/generated/formula.hpp"
#include "backends/cuda/generated/nvrtc.hpp"
#include "backends/cuda/stream.hpp"
#include "core/fail.hpp"

/// A function of the driver's, with the type that its header declares. The runtime can load code
/// only from CUDA 12.8 on.
#define CONVOLT_DRIVER(name)                                                                  \
  [] {                                                                                        \
    static const auto found =                                                                 \
        reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name)); \
    return found;                                                                             \
  }()

namespace convolt::cuda {
namespace {

void check_driver(CUresult status, std::string_view call) {
  if (status == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  CONVOLT_DRIVER(cuGetErrorName)(status, &name);
  fail(status == CUDA_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::device,
       "{} failed: {}", call, name);
}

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

/// The driver works on the thread's current context, which a thread lacks until the runtime has
/// needed one.
void bind_context(int gpu) { check(cudaSetDevice(gpu), "cudaSetDevice"); }

/// One kernel's code on a GPU.
class Loaded {
 public:
  Loaded(const GeneratedStage& stage, const Gpu& gpu) : gpu_(gpu.index) {
    const std::string code = compile_source(stage.intrinsics() + stage.source, capability_of(gpu));
    bind_context(gpu_);
    check_driver(CONVOLT_DRIVER(cuModuleLoadData)(&module_, code.data()), "cuModuleLoadData");
    check_driver(CONVOLT_DRIVER(cuModuleGetFunction)(&function_, module_, generated_kernel_name),
                 "cuModuleGetFunction");
    if (stage.shared_bytes == 0) return;
    check_driver(
        CONVOLT_DRIVER(cuFuncSetAttribute)(
            function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, stage.shared_bytes),
        "cuFuncSetAttribute");
  }

  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;

  /// Unloading waits for the device, so work that was enqueued earlier is safe.
  ~Loaded() {
    if (is_exiting()) return;
    const GpuScope scope(gpu_);
    if (cudaSetDevice(gpu_) == cudaSuccess) CONVOLT_DRIVER(cuModuleUnload)(module_);
  }

  void enqueue(const GeneratedStage& stage, const Launch& launch) const {
    std::vector<void*> addresses = stage.addresses(launch);
    void* parameters[] = {static_cast<void*>(addresses.data())};
    const CudaStream& stream = CudaStream::of(launch);
    CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    early.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(stage.blocks),
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = static_cast<unsigned>(stage.threads),
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = static_cast<unsigned>(stage.shared_bytes),
                                .hStream = stream.get(),
                                .attrs = &early,
                                .numAttrs = stream.gpu().overlaps_launches() ? 1U : 0U};
    bind_context(gpu_);
    check_driver(CONVOLT_DRIVER(cuLaunchKernelEx)(&config, function_, parameters, nullptr),
                 "a kernel's launch");
  }

 private:
  int gpu_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

std::shared_ptr<const Loaded> loaded(const GeneratedStage& stage, const Gpu& gpu) {
  static std::mutex mutex;
  static std::map<std::pair<int, std::string>, std::weak_ptr<const Loaded>> all;
  const std::pair key(gpu.index, stage.intrinsics() + stage.source);
  std::unique_lock lock(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = all[key].lock()) return known;
  lock.unlock();
  auto fresh = std::make_shared<const Loaded>(stage, gpu);
  lock.lock();
  all[key] = fresh;
  return fresh;
}

}  // namespace

bool runs_warpgroups(const Gpu& gpu) { return gpu.capability == 90 && capability_of(gpu) == 90; }

Kernel generated_kernel(const GeneratedPlan& plan, const Gpu& gpu) {
  std::vector<std::pair<GeneratedStage, std::shared_ptr<const Loaded>>> stages;
  stages.reserve(plan.stages.size());
  for (const GeneratedStage& stage : plan.stages) {
    stages.emplace_back(
        GeneratedStage{{}, stage.blocks, stage.threads, stage.places, stage.shared_bytes},
        loaded(stage, gpu));
  }
  const auto run = [stages](const Launch& launch) {
    for (const auto& [stage, code] : stages) code->enqueue(stage, launch);
  };
  return {run, plan.scratch_bytes};
}

Kernel formula_kernel(const Problem& problem, const Gpu& gpu) {
  return generated_kernel(formula_plan(problem, gpu.multiprocessors), gpu);
}

}  // namespace convolt::cuda
