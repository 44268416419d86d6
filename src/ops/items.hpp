#pragma once

#include "ir/operands.hpp"

// An operator whose work falls into independent items can be written once, as a job for all
// devices. A job is made from a `Problem` and the `Layout` of its tensors, takes their addresses in
// `bind(launch)`, has a `count` of items, and computes one in `operator()(item)`. The items write
// every element of the outputs.

namespace convolt {

/// Shows a reference loop's operands as a kernel's `Launch` does. A job takes the tensors in the
/// network's own type as doubles.
struct ReferenceLaunch {
  Operands& operands;

  template <class T>
  const T* input(int slot = 0) const {
    if constexpr (std::is_same_v<T, double>) {
      return operands.input(slot).data();
    } else {
      return operands.raw_input<T>(slot);
    }
  }

  template <class T>
  T* output(int slot = 0) const {
    if constexpr (std::is_same_v<T, double>) {
      return operands.output(slot).data();
    } else {
      return operands.raw_output<T>(slot);
    }
  }
};

/// The reference loop of such an operator.
template <class Job>
void run_items(Operands& operands) {
  Job job(operands.problem(), Layout::channels_first);
  job.bind(ReferenceLaunch{operands});
  for (int64_t item = 0; item < job.count; ++item) job(item);
}

}  // namespace convolt
