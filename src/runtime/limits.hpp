#pragma once

#include "runtime/executor.hpp"

namespace convolt {

/// What a device reaches at best, measured on a large sum and a large matrix product.
struct DeviceLimits {
  double bytes_per_second = 0;
  double flops_per_second = 0;

  static DeviceLimits measure(Executor& executor, DType dtype, const KernelOptions& options);

  /// The seconds that it would take at those rates, with memory and arithmetic side by side.
  double floor(int64_t bytes, int64_t flops) const;
};

}  // namespace convolt
