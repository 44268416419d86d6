#pragma once

#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/scratch.hpp"

namespace convolt::cpu {

using Pack = std::function<void(const float* weights, float* packed)>;
using RunPacked = std::function<void(const Launch& launch, const float* packed)>;

/// A kernel that works on `size` floats derived from its weights: once if they are constant, and
/// else before each run. `plan` holds the rest of its scratch memory.
inline Kernel with_packed_weights(const Product& product, ScratchPlan plan, int64_t size,
                                  const Pack& pack, const RunPacked& run) {
  const auto weights = [](const Launch& launch) { return launch.input<float>(Weighted::weight); };
  if (product.constant_weights) {
    const auto packed = [](const Launch& launch) { return static_cast<float*>(launch.constants); };
    return {[=](const Launch& launch) { run(launch, packed(launch)); }, plan.bytes(),
            [=](const Launch& launch) { pack(weights(launch), packed(launch)); },
            size * sizeof(float)};
  }
  const Slot<float> slot = plan.add(size);
  const auto pack_and_run = [=](const Launch& launch) {
    pack(weights(launch), slot.in(launch.scratch));
    run(launch, slot.in(launch.scratch));
  };
  return {pack_and_run, plan.bytes()};
}

}  // namespace convolt::cpu
