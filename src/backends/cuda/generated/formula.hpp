#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cuda {

/// Generates, compiles and loads the kernel of any problem that has a `Formula`.
Kernel formula_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
