#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>

#include "core/fail.hpp"
#include "core/fork.hpp"
#include "runtime/ranks.hpp"

namespace convolt {
namespace {

void check(ncclResult_t status, std::string_view call) {
  if (status == ncclSuccess) return;
  fail(ErrorCode::device,
       "{} failed: {} ({}). Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells more", call,
       ncclGetErrorString(status), ncclGetLastError(nullptr));
}

ncclDataType_t nccl_type(DType dtype) {
  return dtype == DType::f16    ? ncclFloat16
         : dtype == DType::bf16 ? ncclBfloat16
         : dtype == DType::i32  ? ncclInt32
         : dtype == DType::f64  ? ncclFloat64
                                : ncclFloat32;
}

class NcclChannel final : public Channel {
 public:
  NcclChannel(ProcessGroup& group, int gpu) : group_(group) {
    // Or NCCL would connect in the first collective, and wait there where no timeout reaches.
    setenv("NCCL_RUNTIME_CONNECT", "0", 0);
    ncclUniqueId id{};
    if (group.rank == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
    group.broadcast(&id, sizeof id);
    // On a thread that can be left behind, and whose current GPU is nobody else's concern.
    std::packaged_task<ncclComm_t()> join([id, gpu, size = group.size, rank = group.rank] {
      check(cudaSetDevice(gpu) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError,
            "cudaSetDevice");
      ncclComm_t joined = nullptr;
      check(ncclCommInitRank(&joined, size, id, rank), "ncclCommInitRank");
      return joined;
    });
    std::future<ncclComm_t> joining = join.get_future();
    std::thread(std::move(join)).detach();
    // Connecting takes seconds even when all is well.
    const std::chrono::duration<double> patience(std::clamp(group.timeout, 60.0, 1e9));
    if (joining.wait_for(patience) != std::future_status::ready) group.give_up();
    communicator_ = joining.get();
  }

  NcclChannel(const NcclChannel&) = delete;
  NcclChannel& operator=(const NcclChannel&) = delete;

  ~NcclChannel() override {
    if (aborting_.valid() || home_.is_left()) return;
    const bool is_orderly = !group_.is_broken && std::uncaught_exceptions() == 0;
    is_orderly ? ncclCommDestroy(communicator_) : ncclCommAbort(communicator_);
  }

  void sum(void* values, int64_t count, DType dtype, Stream& stream) override {
    check(ncclAllReduce(values, values, count, nccl_type(dtype), ncclSum, communicator_,
                        static_cast<cudaStream_t>(stream.native())),
          "ncclAllReduce");
  }

  void broadcast(void* data, std::size_t bytes, Stream& stream) override {
    check(ncclBroadcast(data, data, bytes, ncclUint8, 0, communicator_,
                        static_cast<cudaStream_t>(stream.native())),
          "ncclBroadcast");
  }

  void watch(const Work& work) override {
    if (aborting_.valid()) group_.give_up();
    std::promise<void> done;
    auto guard = std::async(std::launch::async, &NcclChannel::stand_guard, this, done.get_future());
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    done.set_value();
    const ncclResult_t status = guard.get();
    if (status != ncclSuccess) {
      group_.is_broken = true;
      fail(ErrorCode::device,
           "NCCL lost another rank ({}). A run's last checkpoint is whole, and can be resumed",
           ncclGetErrorString(status));
    }
    if (aborting_.valid()) group_.give_up();
    if (failure) std::rethrow_exception(failure);
  }

 private:
  /// A kernel that waits for a lost rank spins for ever, unless the communicator is aborted.
  ncclResult_t stand_guard(const std::future<void>& done) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    ncclResult_t status = ncclSuccess;
    while (done.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      ncclCommGetAsyncError(communicator_, &status);
      const std::chrono::duration<double> waited = Clock::now() - start;
      if (status == ncclSuccess && waited.count() < group_.timeout) continue;
      // It ends the kernels at once, but returns only when the recordings are gone.
      aborting_ = std::async(std::launch::async, ncclCommAbort, communicator_);
      break;
    }
    return status;
  }

  HomeProcess home_;
  ProcessGroup& group_;
  ncclComm_t communicator_ = nullptr;
  std::future<ncclResult_t> aborting_;
};

std::unique_ptr<Channel> open(ProcessGroup& group, int gpu) {
  return std::make_unique<NcclChannel>(group, gpu);
}

}  // namespace
}  // namespace convolt

extern "C" CONVOLT_API const convolt::NcclModule* convolt_nccl_module() {
  static constexpr convolt::NcclModule module{CONVOLT_VERSION, convolt::open};
  return &module;
}
