#pragma once

#include "runtime/backend.hpp"

namespace convolt {

/// The processes of one run, and what passes between them in host memory. A call waits for the
/// others, and throws `ErrorCode::device` after `timeout` seconds.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  /// In place, for f32, f64 or i32.
  virtual void sum(void* values, int64_t count, DType dtype) = 0;

  /// From rank 0.
  virtual void broadcast(void* data, std::size_t bytes) = 0;

  /// Says that the others have stopped answering, and that no later call should wait for them.
  [[noreturn]] void give_up();

  int rank = 0;
  int size = 1;
  int local_rank = 0;
  double timeout = 0;
  bool is_broken = false;
};

/// The same in the memory of the ranks' devices, as work on a stream that can be recorded. It has
/// to outlive those recordings.
class Channel {
 public:
  virtual ~Channel() = default;

  virtual void sum(void* values, int64_t count, DType dtype, Stream& stream) = 0;
  virtual void broadcast(void* data, std::size_t bytes, Stream& stream) = 0;

  /// Calls `work`, which may wait for such streams. If the others don't answer in time, that wait
  /// ends, with anything in the operands, and this throws.
  virtual void watch(const Work& work) { work(); }
};

/// For a node that `is_collective`.
Kernel collective_kernel(const Problem& problem);

/// What the two modules export, each from a C function of this name.
struct MpiModule {
  static constexpr const char* entry = "convolt_mpi_module";

  const char* version;
  std::shared_ptr<ProcessGroup> (*open)(double timeout);
};

struct NcclModule {
  static constexpr const char* entry = "convolt_nccl_module";

  const char* version;
  /// `group` must outlive the channel.
  std::unique_ptr<Channel> (*open)(ProcessGroup& group, int gpu);
};

}  // namespace convolt
