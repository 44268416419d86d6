#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// The kernels of sharded tensors and of tables. Like all of ours, they are deterministic.

namespace convolt::cuda {

Kernel mix_kernel(const Problem& problem, const Gpu& gpu);
Kernel mix_rows_kernel(const Problem& problem, const Gpu& gpu);
Kernel fill_uniform_kernel(const Problem& problem, const Gpu& gpu);
Kernel square_sum_kernel(const Problem& problem, const Gpu& gpu);

Kernel load_indices_kernel(const Problem& problem, const Gpu& gpu);
Kernel take_rows_kernel(const Problem& problem, const Gpu& gpu);
Kernel sort_indices_kernel(const Problem& problem, const Gpu& gpu);
Kernel sum_rows_kernel(const Problem& problem, const Gpu& gpu);
Kernel update_rows_kernel(const Problem& problem, const Gpu& gpu);

Kernel draw_noise_kernel(const Problem& problem, const Gpu& gpu);
Kernel contrast_shared_kernel(const Problem& problem, const Gpu& gpu);
Kernel contrast_own_kernel(const Problem& problem, const Gpu& gpu);
Kernel rank_label_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
