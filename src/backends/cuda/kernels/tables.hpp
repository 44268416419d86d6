#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// The kernels of sharded tensors and of tables. Like all of ours, they are deterministic.

namespace convolt::cuda {

Kernel mix_kernel(const Problem& problem, const Gpu& gpu);
Kernel mix_rows_kernel(const Problem& problem, const Gpu& gpu);
Kernel fill_uniform_kernel(const Problem& problem, const Gpu& gpu);
Kernel square_sum_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
