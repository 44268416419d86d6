#pragma once

#include "backends/cuda/gpu.hpp"
#include "backends/cuda/handle.hpp"
#include "runtime/backend.hpp"

// The vendors' handles, without their headers, which every kernel would have to compile.
struct cudnnContext;
struct cublasLtContext;

namespace convolt::cuda {

class CudaStream final : public Stream {
 public:
  explicit CudaStream(const Gpu& gpu);
  /// On the caller's stream, which may be the default one.
  CudaStream(const Gpu& gpu, cudaStream_t borrowed);
  ~CudaStream() override;

  static CudaStream& of(const Launch& launch) { return static_cast<CudaStream&>(*launch.stream); }

  const Gpu& gpu() const { return gpu_; }
  cudaStream_t get() const { return stream_; }

  /// Made when first asked for, which has to be while a kernel is prepared.
  cudnnContext* cudnn();
  cublasLtContext* cublas();

  void copy(void* target, const void* source, std::size_t bytes) override;
  void zero(void* target, std::size_t bytes) override;
  void synchronize() override;
  void wait_for(Stream& other) override;
  Work record(Work work) override;
  void* native() override { return stream_; }
  void labelled(const std::string& name, const Work& work) override;
  double time(const Work& work) override;

 private:
  using Event = Handle<cudaEvent_t, cudaEventDestroy>;
  struct Libraries;

  Gpu gpu_;
  Handle<cudaStream_t, cudaStreamDestroy> owned_;
  cudaStream_t stream_;
  Event reached_;
  Event start_;
  Event stop_;
  std::unique_ptr<Libraries> libraries_;
};

}  // namespace convolt::cuda
