#pragma once

#include <memory>
#include <string_view>

#include "convolt/device.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

class ProcessGroup;

/// The processes, or ranks, that train one model together; docs/scaling.md is the guide.
///
/// Copies refer to the same ranks, and one thread at a time may use them. Every rank has to make
/// the same calls in the same order. A call that the others don't join within the timeout throws
/// `ErrorCode::device`, and so does every later one; the process should then exit.
class CONVOLT_API Communicator {
 public:
  static constexpr double usual_timeout = 600;

  /// This process by itself.
  Communicator() = default;

  /// All processes that mpirun or srun has started. Without such a launcher it is this process by
  /// itself, and MPI isn't loaded. Unless the program has started MPI, this starts it and the last
  /// copy ends it, which a process can do only once. Throws `ErrorCode::unavailable` if there are
  /// several ranks and this build has no MPI.
  static Communicator world(double timeout_seconds = usual_timeout);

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

  /// For the library's own use. Null for a process by itself.
  const std::shared_ptr<ProcessGroup>& group() const { return group_; }

 private:
  std::shared_ptr<ProcessGroup> group_;
};

}  // namespace convolt
