#include <cudnn_graph.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "backends/cuda/cudnn/attention_graph.hpp"
#include "backends/cuda/generated/kernel.hpp"
#include "backends/cuda/generated/product_pair.hpp"
#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/matmul.hpp"
#include "backends/cuda/offered_plans.hpp"
#include "core/fail.hpp"
#include "ir/formula.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt::cuda {
namespace {

/// Offsets in a batch have 64 bits in our kernels, but those in one example have 32.
void check_sizes(const Problem& problem) {
  for (const auto* types : {&problem.inputs, &problem.outputs}) {
    for (const TensorType& type : *types) {
      if (type.rank() < 2 || type.size() / type.shape[0] < int64_t{1} << 31) continue;
      fail(ErrorCode::unsupported, "one example of {} has 2^31 values or more; a GPU takes fewer",
           to_string(type.shape));
    }
  }
}

template <class Condition>
bool all_operands(const Problem& problem, const Condition& holds) {
  return std::ranges::all_of(problem.inputs, holds) && std::ranges::all_of(problem.outputs, holds);
}

bool is_dense(const TensorType& type) { return !type.is_strided(); }

/// Whether its channels are neighbours, and start at multiples of 16 bytes.
bool lies_in_packs(const TensorType& type) {
  const Ints strides = strides_of(type);
  for (int axis = 0; axis < type.rank(); ++axis) {
    const bool fits =
        axis == 1 ? strides[axis] == 1 : strides[axis] * size_of(type.dtype) % 16 == 0;
    if (type.shape[axis] > 1 && !fits) return false;
  }
  return true;
}

bool runs_formula(const Problem& problem) {
  const KernelDef* def = KernelDefs::find(problem.op->name);
  const bool is_wanted = def == nullptr || !all_operands(problem, is_dense) ||
                         (def->prefers_formula != nullptr && def->prefers_formula(problem));
  return is_wanted && problem.formula();
}

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    fail(ErrorCode::unavailable, "the NVIDIA driver is too old for CUDA {}; update it",
         CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess || count == 0) {
    fail(ErrorCode::unavailable, "no GPU was found ({}); check nvidia-smi and CUDA_VISIBLE_DEVICES",
         cudaGetErrorString(status));
  }
  return count;
}

DeviceInfo describe(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  const bool recent = 10 * properties.major + properties.minor >= 75;
  const std::size_t cudnn = cudnnGetVersion();
  const std::size_t cublas = cublasLtGetVersion();
  return {fmt::format("cuda:{}", index),
          !recent ? fmt::format("{} is too old; it takes Turing or later", properties.name)
                  : fmt::format("{}, cuDNN {}.{}.{}, cuBLAS {}.{}.{}", properties.name,
                                cudnn / 10000, cudnn / 100 % 100, cudnn % 100, cublas / 10000,
                                cublas / 100 % 100, cublas % 100),
          static_cast<int64_t>(properties.totalGlobalMem), recent};
}

/// Lets the GPUs that this process has opened reach each other's memory, where they can. Copies
/// between the others pass through the host.
void connect_to_peers(int index) {
  static std::mutex mutex;
  static std::set<int> opened;
  const auto connect = [](int from, int to) {
    const GpuScope scope(from);
    if (cudaDeviceEnablePeerAccess(to, 0) != cudaSuccess) cudaGetLastError();
  };
  const std::scoped_lock lock(mutex);
  if (opened.contains(index)) return;
  for (const int peer : opened) {
    connect(index, peer);
    connect(peer, index);
  }
  opened.insert(index);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : info_(describe(index)), gpu_(Gpu::open(index)) {
    static std::once_flag opened;
    std::call_once(opened, watch_for_exit);
    connect_to_peers(index);
  }

  const DeviceInfo& info() const override { return info_; }
  bool shares_host_memory() const override { return false; }
  int stream_count() const override { return 3; }
  DType preferred_dtype() const override { return DType::f16; }

  std::vector<Rewrite> rewrites() const override {
    std::vector rules{Rewrite::passed_bits,
                      Rewrite::activation,
                      Rewrite::norm_residual,
                      Rewrite::conv_residual,
                      Rewrite::fold_batch_norm,
                      Rewrite::gradient_sum,
                      Rewrite::conv_pool,
                      Rewrite::conv_sums,
                      Rewrite::regions,
                      Rewrite::inlining,
                      Rewrite::norm_formulas,
                      Rewrite::channel_padding,
                      Rewrite::activated_data_grad,
                      Rewrite::narrowing};
    if (has_fused_attention(gpu_)) rules.push_back(Rewrite::tensor_core_attention);
    if (has_pointwise_kernels(gpu_)) {
      rules.insert(rules.end(), {Rewrite::conv_norm, Rewrite::gradient_mask,
                                 Rewrite::norm_conv_grad, Rewrite::expansion});
    }
    if (has_pointwise_kernels(gpu_) && gpu_.shared_bytes >= product_pair_shared_bytes)
      rules.push_back(Rewrite::product_pair);
    return rules;
  }

  Buffer allocate(std::size_t bytes) override { return gpu_.allocate(bytes); }

  Buffer allocate_pinned(std::size_t bytes) override {
    const GpuScope scope(gpu_.index);
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes), "cudaMallocHost");
    return {static_cast<std::byte*>(memory), [index = gpu_.index](std::byte* owned) {
              if (is_exiting()) return;
              const GpuScope owner(index);
              cudaFreeHost(owned);
            }};
  }

  std::unique_ptr<Stream> make_stream() override { return std::make_unique<CudaStream>(gpu_); }

  std::unique_ptr<Stream> adopt_stream(void* native) override {
    return std::make_unique<CudaStream>(gpu_, static_cast<cudaStream_t>(native));
  }

  bool takes_channels_first(const OpDef& op) const override {
    const KernelDef* def = KernelDefs::find(op.name);
    return def != nullptr && def->layouts == Layouts::either;
  }

  bool takes_strides(const Problem& problem) const override {
    if (problem.is(copy_op)) return lies_in_packs(problem.input());
    const auto suits = [](const TensorType& type) { return is_dense(type) || lies_in_packs(type); };
    return all_operands(problem, suits) && (problem.formula() || pools_with_pitch(problem));
  }

  std::size_t view_alignment() const override { return 16; }

  Compilations compilations(const Problem& problem, const KernelOptions& options) const override {
    if (runs_formula(problem)) {
      return {[problem, gpu = gpu_] {
        const GpuScope scope(gpu.index);
        return formula_kernel(problem, gpu);
      }};
    }
    Compilations all;
    for (const GeneratedPlan& plan : OfferedPlans::of(problem, options, gpu_).plans) {
      all.emplace_back([plan, gpu = gpu_] {
        const GpuScope scope(gpu.index);
        return generated_kernel(plan, gpu);
      });
    }
    return all;
  }

  std::vector<Candidate> candidates(const Problem& problem, const KernelOptions& options,
                                    Stream& stream) override {
    const KernelDef* def = KernelDefs::find(problem.op->name);
    if (def == nullptr && !problem.formula()) {
      fail(ErrorCode::unsupported, "the GPU has no kernel for {}", to_string(problem));
    }
    check_sizes(problem);
    const GpuScope scope(gpu_.index);
    const auto offer = runs_formula(problem) ? own<formula_kernel> : def->offer;
    std::vector<Candidate> found = offer(problem, options, static_cast<CudaStream&>(stream));
    for (Candidate& candidate : found) candidate.build = on_own_gpu(candidate.build, problem);
    return found;
  }

 private:
  using Build = decltype(Candidate::build);

  /// Whichever GPU is the thread's current one. A vendor's error also gets the shapes.
  Build on_own_gpu(const Build& build, const Problem& problem) const {
    return [build, problem, index = gpu_.index] {
      const GpuScope scope(index);
      std::optional<Kernel> kernel = build();
      if (!kernel) return kernel;
      kernel->enqueue = [enqueue = kernel->enqueue, problem, index](const Launch& launch) {
        const GpuScope launch_scope(index);
        try {
          enqueue(launch);
        } catch (const Error& error) {
          fail_in(to_string(problem), error);
        }
      };
      return kernel;
    };
  }

  DeviceInfo info_;
  Gpu gpu_;
};

std::vector<DeviceInfo> list() {
  std::vector<DeviceInfo> gpus(count_gpus());
  for (int index = 0; index < std::ssize(gpus); ++index) gpus[index] = describe(index);
  return gpus;
}

std::shared_ptr<Backend> open(int index) {
  if (const int count = count_gpus(); index >= count) {
    fail(ErrorCode::unavailable, "the last GPU is cuda:{}", count - 1);
  }
  return std::make_shared<CudaBackend>(index);
}

}  // namespace
}  // namespace convolt::cuda

extern "C" CONVOLT_API const convolt::BackendModule* convolt_backend_module() {
  static constexpr convolt::BackendModule module{CONVOLT_VERSION, convolt::cuda::list,
                                                 convolt::cuda::open};
  return &module;
}
