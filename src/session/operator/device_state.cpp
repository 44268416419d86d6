#include "session/operator/device_state.hpp"

#include "core/internals.hpp"
#include "ops/tensor/utility.hpp"
#include "runtime/executor.hpp"
#include "runtime/tuner.hpp"

namespace convolt {

Kernel plain_kernel(const DeviceStream& stream, const Problem& problem) {
  TuningCache none{std::filesystem::path()};
  Executor& executor = Internals::executor(stream);
  return choose_kernel(executor.backend(), executor.stream(), problem, {}, none).kernel;
}

void enqueue(const DeviceStream& stream, const Kernel& kernel, std::initializer_list<void*> inputs,
             std::initializer_list<void*> outputs) {
  kernel.enqueue(
      {.inputs = inputs, .outputs = outputs, .stream = &Internals::executor(stream).stream()});
}

DeviceState::DeviceState(const DeviceStream& stream, const StepState& initial)
    : stream_(stream),
      memory_(Internals::executor(stream).backend().allocate(sizeof(StepState))),
      advance_(plain_kernel(stream, {&advance_draw_op, {}, {state_type()}, {state_type()}})) {
  write(initial);
}

StepState DeviceState::read() const {
  StepState state;
  Internals::executor(stream_).stream().copy(&state, memory_.get(), sizeof state);
  stream_.synchronize();
  return state;
}

void DeviceState::write(const StepState& state) const {
  Internals::executor(stream_).stream().copy(memory_.get(), &state, sizeof state);
  stream_.synchronize();
}

void DeviceState::advance_draw() const {
  enqueue(stream_, advance_, {memory_.get()}, {memory_.get()});
}

}  // namespace convolt
