#pragma once

#include <memory>
#include <string_view>

#include "convolt/device.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

class ProcessGroup;

/// The processes, or ranks, that train one model together; docs/guides/train-on-several-gpus.md is
/// the guide.
///
/// Copies refer to the same ranks, and one thread at a time may use them. Every rank has to make
/// the same calls in the same order. A call that the others don't join within the timeout throws
/// `ErrorCode::device`, and so does every later one; the process should then exit.
class CONVOLT_API Communicator {
 public:
  static constexpr double default_timeout = 600;  ///< In seconds.

  /// This process by itself.
  Communicator() = default;

  /// All processes that mpirun or srun has started. Without such a launcher it is this process by
  /// itself, and MPI isn't loaded. A further call gives the same ranks, with a new timeout. Throws
  /// `ErrorCode::unavailable` if there are several ranks and this build has no MPI.
  ///
  /// Unless the program has started MPI, this starts it, which waits for all ranks without a limit.
  /// The last copy then ends it, for good, and has to die on this thread. A program that starts MPI
  /// itself needs MPI_THREAD_SERIALIZED to use the ranks from other threads.
  static Communicator world(double timeout_seconds = default_timeout);

  /// The place of this process, from 0, and the count of all.
  int rank() const;
  int size() const;

  /// Among the ranks on this machine.
  int local_rank() const;

  /// As `Device` does, but under "auto" and "cuda" a machine's ranks take its GPUs in turn.
  Device device(std::string_view name = "auto", const CpuOptions& cpu = {}) const;

  /// Replaces floating-point values by their sums over all ranks.
  void sum(Tensor& values) const;

  /// Replaces the values by those of rank 0, whose tensor has the same shape and type.
  void broadcast(Tensor& values) const;

 private:
  friend struct Internals;

  std::shared_ptr<ProcessGroup> group_;  ///< Null for a process by itself.
};

}  // namespace convolt
