#include "backends/cuda/stream.hpp"

#include <nvtx3/nvToolsExt.h>

#include <mutex>
#include <shared_mutex>

#include "backends/cuda/cudnn/descriptor.hpp"
#include "backends/cuda/matmul.hpp"

namespace convolt::cuda {
namespace {

/// Recordings share it. `cudnnDestroy` waits for the whole device, which would break them.
std::shared_mutex& recording() {
  static auto* const mutex = new std::shared_mutex;  // Streams may outlive statics.
  return *mutex;
}

/// CUDA can't capture its default stream, and capturing one that waits for that would make it
/// unusable to the caller's other threads.
bool can_capture(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy) return false;
  unsigned flags = 0;
  check(cudaStreamGetFlags(stream, &flags), "cudaStreamGetFlags");
  return (flags & cudaStreamNonBlocking) != 0;
}

}  // namespace

struct CudaStream::Libraries {
  Handle<cudnnHandle_t, cudnnDestroy> cudnn;
  Handle<cublasLtHandle_t, cublasLtDestroy> cublas;
};

CudaStream::CudaStream(const Gpu& gpu) : CudaStream(gpu, nullptr) {
  const GpuScope scope(gpu_.index);
  check(cudaStreamCreateWithFlags(Into(owned_), cudaStreamNonBlocking), "cudaStreamCreate");
  stream_ = owned_.get();
}

CudaStream::CudaStream(const Gpu& gpu, cudaStream_t borrowed)
    : gpu_(gpu), stream_(borrowed), libraries_(std::make_unique<Libraries>()) {
  const GpuScope scope(gpu_.index);
  check(cudaEventCreateWithFlags(Into(reached_), cudaEventDisableTiming), "cudaEventCreate");
  check(cudaEventCreate(Into(start_)), "cudaEventCreate");
  check(cudaEventCreate(Into(stop_)), "cudaEventCreate");
}

// The libraries' handles go before their stream, once it has run dry, and on their own device.
// NOLINTNEXTLINE(bugprone-exception-escape): a scope throws only in a fork, which is_exiting covers
CudaStream::~CudaStream() {
  if (is_exiting()) return;
  const GpuScope scope(gpu_.index);
  if (owned_ != nullptr) cudaStreamSynchronize(get());
  if (libraries_->cudnn == nullptr && libraries_->cublas == nullptr) return;
  const std::unique_lock lock(recording());
  libraries_.reset();
}

cudnnContext* CudaStream::cudnn() {
  if (libraries_->cudnn == nullptr) {
    const GpuScope scope(gpu_.index);
    Handle<cudnnHandle_t, cudnnDestroy> handle;
    check(cudnnCreate(Into(handle)), "cudnnCreate");
    check(cudnnSetStream(handle.get(), get()), "cudnnSetStream");
    libraries_->cudnn = std::move(handle);
  }
  return libraries_->cudnn.get();
}

cublasLtContext* CudaStream::cublas() {
  if (libraries_->cublas == nullptr) {
    const GpuScope scope(gpu_.index);
    check(cublasLtCreate(Into(libraries_->cublas)), "cublasLtCreate");
  }
  return libraries_->cublas.get();
}

void CudaStream::copy(void* target, const void* source, std::size_t bytes) {
  const GpuScope scope(gpu_.index);
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, get()), "cudaMemcpyAsync");
}

void CudaStream::zero(void* target, std::size_t bytes) {
  const GpuScope scope(gpu_.index);
  check(cudaMemsetAsync(target, 0, bytes, get()), "cudaMemsetAsync");
}

void CudaStream::synchronize() {
  const GpuScope scope(gpu_.index);
  check(cudaStreamSynchronize(get()), "work on the GPU");
}

void CudaStream::wait_for(Stream& other) {
  const GpuScope scope(gpu_.index);
  const auto& source = static_cast<CudaStream&>(other);
  check(cudaEventRecord(source.reached_.get(), source.get()), "cudaEventRecord");
  check(cudaStreamWaitEvent(get(), source.reached_.get()), "cudaStreamWaitEvent");
}

Work CudaStream::record(Work work) {
  const GpuScope scope(gpu_.index);
  if (!can_capture(get())) return work;
  const std::shared_lock lock(recording());
  Handle<cudaGraph_t, cudaGraphDestroy> graph;
  // Relaxed, since a library may load code on its first call, and other threads may allocate.
  check(cudaStreamBeginCapture(get(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  try {
    work();
  } catch (...) {
    cudaStreamEndCapture(get(), Into(graph));
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(get(), Into(graph)), "cudaStreamEndCapture");
  const auto replay = std::make_shared<Handle<cudaGraphExec_t, cudaGraphExecDestroy>>();
  check(cudaGraphInstantiate(Into(*replay), graph.get(), 0), "cudaGraphInstantiate");
  return [this, replay] {
    const GpuScope replay_scope(gpu_.index);
    check(cudaGraphLaunch(replay->get(), get()), "cudaGraphLaunch");
  };
}

void CudaStream::labelled(const std::string& name, const Work& work) {
  struct Range {
    explicit Range(const char* text) { nvtxRangePushA(text); }
    ~Range() { nvtxRangePop(); }
  };
  const Range range(name.c_str());
  work();
}

double CudaStream::time(const Work& work) {
  const GpuScope scope(gpu_.index);
  check(cudaEventRecord(start_.get(), get()), "cudaEventRecord");
  work();
  check(cudaEventRecord(stop_.get(), get()), "cudaEventRecord");
  synchronize();
  float ms = 0;
  check(cudaEventElapsedTime(&ms, start_.get(), stop_.get()), "cudaEventElapsedTime");
  return ms * 1e-3;
}

}  // namespace convolt::cuda
