#include "runtime/ranks.hpp"

#include "core/fail.hpp"
#include "ops/tensor/collective.hpp"

namespace convolt {

void ProcessGroup::give_up() {
  is_broken = true;
  fail(ErrorCode::device,
       "the other ranks haven't answered for {} s, so one has died or stalled. A run's last "
       "checkpoint is whole, and can be resumed",
       timeout);
}

Kernel collective_kernel(const Problem& problem) {
  const auto channel = [](const Launch& launch) { return static_cast<Channel*>(launch.inputs[0]); };
  const TensorType& type = problem.output();
  if (problem.op == &broadcast_op) {
    return {[=](const Launch& launch) {
      channel(launch)->broadcast(launch.output(), type.bytes(), *launch.stream);
    }};
  }
  if (problem.op == &sum_over_ranks_op) {
    return {[=, count = problem.attrs.get<RankSum>().count](const Launch& launch) {
      channel(launch)->sum(launch.output(), count, type.dtype, *launch.stream);
    }};
  }
  // The parts may differ in size, so they are summed with zeros around them.
  const std::size_t skip = problem.attrs.get<RankPart>().first * size_of(type.dtype);
  return {[=, bytes = problem.input(1).bytes()](const Launch& launch) {
    launch.stream->zero(launch.output(), type.bytes());
    if (bytes > 0) launch.stream->copy(launch.output<std::byte>() + skip, launch.input(1), bytes);
    channel(launch)->sum(launch.output(), type.size(), type.dtype, *launch.stream);
  }};
}

}  // namespace convolt
