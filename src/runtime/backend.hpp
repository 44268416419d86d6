#pragma once

#include <memory>

#include "passes/fusion.hpp"
#include "runtime/kernel.hpp"

namespace convolt {

/// Device memory, which frees itself on its own device.
using Buffer = std::shared_ptr<std::byte>;

using Work = std::function<void()>;

/// A queue of work on a device, with the vendors' handles that belong to it. One thread at a time
/// may use it.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Between device and host memory, in any direction. Host memory must stay as it is until
  /// `synchronize`.
  virtual void copy(void* target, const void* source, std::size_t bytes) = 0;
  virtual void zero(void* target, std::size_t bytes) = 0;
  virtual void synchronize() = 0;

  /// What is enqueued from now on also waits for all that `other` has been given so far.
  virtual void wait_for(Stream& other) = 0;

  /// Returns a function that enqueues what `work` does, at the least cost that the device allows.
  /// `work` may be called now or at each replay, so it must own what it needs.
  virtual Work record(Work work) = 0;

  /// The vendor's own handle, if there is one.
  virtual void* native() { return nullptr; }

  /// Calls `work`, and shows a profiler what it enqueues under this name.
  virtual void labelled(const std::string& /*name*/, const Work& work) { work(); }

  /// The seconds that the device takes for what `work` enqueues. Waits for it.
  virtual double time(const Work& work) = 0;
};

/// A kind of device. It may be used from several threads.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The description also tells apart tuning results, so it names the hardware and the versions.
  virtual const DeviceInfo& info() const = 0;

  /// Whether kernels can read host memory where it lies.
  virtual bool shares_host_memory() const = 0;

  /// Whether an image is better fitted to the input by a program than by `fit_image` on the host.
  virtual bool fits_frames() const { return true; }

  /// How many streams a program can keep busy.
  virtual int stream_count() const { return 1; }

  virtual std::vector<Rewrite> rewrites() const = 0;

  /// Whether its kernels for `op` also take channels-first tensors.
  virtual bool takes_channels_first(const OpDef& /*op*/) const { return false; }

  /// Whether it has a kernel for this problem, among whose operands some may be strided, that is as
  /// fast as that for dense ones. It solves every problem of `copy_op` in any case.
  virtual bool takes_strides(const Problem& /*problem*/) const { return false; }

  /// The bytes to which the start of such a strided operand has to be aligned.
  virtual std::size_t view_alignment() const { return 1; }

  /// The type that `Precision::automatic` stands for.
  virtual DType preferred_dtype() const { return DType::f32; }

  /// Of any contents. Throws `ErrorCode::out_of_memory`.
  virtual Buffer allocate(std::size_t bytes) = 0;

  /// Host memory from which `Stream::copy` is at its quickest, and overlaps other streams' work.
  virtual Buffer allocate_pinned(std::size_t bytes) { return allocate(bytes); }

  virtual std::unique_ptr<Stream> make_stream() = 0;

  /// A stream that enqueues on the caller's own. Throws where there is no such thing.
  virtual std::unique_ptr<Stream> adopt_stream(void* native) = 0;

  using Compilations = std::vector<std::function<Kernel()>>;

  /// What has to be compiled for the problem's candidates. These may run side by side, and while
  /// their kernels live, the candidates build at once.
  virtual Compilations compilations(const Problem&, const KernelOptions&) const { return {}; }

  /// The ways to solve `problem` on `stream`, the safest bet first: that one is taken without
  /// tuning. They are built while `problem` and `stream` live. Throws `ErrorCode::unsupported`,
  /// saying why, if there is none.
  virtual std::vector<Candidate> candidates(const Problem& problem, const KernelOptions& options,
                                            Stream& stream) = 0;
};

/// What a back end that is loaded on demand exports, from a C function of this name.
struct BackendModule {
  static constexpr const char* entry = "convolt_backend_module";

  const char* version;
  /// Throws `ErrorCode::unavailable`, saying why, rather than return none.
  std::vector<DeviceInfo> (*list)();
  std::shared_ptr<Backend> (*open)(int index);
};

}  // namespace convolt
