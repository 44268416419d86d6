#pragma once

#include "backends/cuda/generated/plan.hpp"
#include "backends/cuda/gpu.hpp"

namespace convolt::cuda {

/// Whether it runs the stages that have a `WarpgroupProduct`.
bool runs_warpgroups(const Gpu& gpu);

/// Compiles and loads the plan's kernels, but for those that a living Kernel has already. Several
/// threads may do so side by side, each in a `GpuScope`.
Kernel generated_kernel(const GeneratedPlan& plan, const Gpu& gpu);

/// For a problem that has a formula.
Kernel formula_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
