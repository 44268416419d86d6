#include "runtime/limits.hpp"

#include <algorithm>

#include "ops/nn/linear.hpp"
#include "ops/tensor/add.hpp"
#include "runtime/trial_operands.hpp"
#include "runtime/tuner.hpp"

namespace convolt {

DeviceLimits DeviceLimits::measure(Executor& executor, DType dtype, const KernelOptions& options) {
  // Doubles the side of three square matrices until they are large enough, or take too long.
  const auto rate = [&](const OpDef& op, int64_t largest_side, const auto& work_of) {
    TuningCache cache;
    for (int64_t side = 256;; side *= 2) {
      const TensorType type{dtype, {side, side}};
      const Problem problem{&op, {}, {type, type}, {type}};
      Backend& backend = executor.backend();
      const Kernel kernel =
          choose_kernel(backend, executor.stream(), problem, options, cache).kernel;
      const double seconds = TrialOperands(backend, executor.stream(), problem).time(kernel);
      if (side == largest_side || seconds > 0.01) return work_of(problem) / seconds;
    }
  };
  return {rate(add_op, 8192, [](const Problem& p) { return 3.0 * p.output().bytes(); }),
          rate(linear_op, 4096, [](const Problem& p) { return 1.0 * p.flops(); })};
}

double DeviceLimits::floor(int64_t bytes, int64_t flops) const {
  return std::max(bytes / bytes_per_second, flops / flops_per_second);
}

}  // namespace convolt
