#pragma once

#include "convolt/device_stream.hpp"
#include "ops/optim/step_state.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// The kernel for a problem that needs no tuning and no scratch memory.
Kernel plain_kernel(const DeviceStream& stream, const Problem& problem);

void enqueue(const DeviceStream& stream, const Kernel& kernel, std::initializer_list<void*> inputs,
             std::initializer_list<void*> outputs);

/// A StepState on a stream's device. Copies share it.
class DeviceState {
 public:
  DeviceState(const DeviceStream& stream, const StepState& initial);

  const DeviceStream& stream() const { return stream_; }
  const Buffer& memory() const { return memory_; }

  /// Both wait for the stream.
  StepState read() const;
  void write(const StepState& state) const;

  /// Enqueues the step to new random numbers.
  void advance_draw() const;

 private:
  DeviceStream stream_;
  Buffer memory_;
  Kernel advance_;
};

}  // namespace convolt
