#pragma once

#include "backends/cuda/generated/plan.hpp"

namespace convolt::cuda {

/// For a problem that has a formula: one kernel, and a second if sums are taken in parts to fill
/// the GPU. A strided operand has to start at a multiple of 16 bytes. Throws
/// `ErrorCode::unsupported` if the formula combines too many channels.
GeneratedPlan formula_plan(const Problem& problem, int multiprocessors);

/// The kernel that adds up the rows of a float32 matrix at the start of the scratch memory.
GeneratedStage adding_rows(int64_t rows, int64_t columns, DType dtype, OperandPlace totals);

}  // namespace convolt::cuda
