#pragma once

#include "runtime/executor.hpp"

namespace convolt::test {

/// A node's operands on the host. One that is left out is empty, and an output that is updated in
/// place shares its input's memory.
struct HostOperands {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// What a kernel has to make of NaN and the infinities.
enum class NonFinite {
  same,  ///< What the reference does.
  /// It may swap them or spread them, as Winograd's transforms and zero padding do, but not make
  /// one finite: that would hide an overflow from loss scaling.
  kept,
};

/// Runs the reference loop, which leaves its results in `operands`, and then every candidate of
/// the back end on the same inputs. Each must give the reference's outputs over memory filled with
/// NaN, twice in a row, and leave its inputs and the bytes around every buffer alone. A `kind`
/// keeps only the candidates whose names start so.
void check_kernels(Executor& executor, const Problem& problem, const KernelOptions& options,
                   HostOperands& operands, NonFinite non_finite, std::string_view kind = "");

}  // namespace convolt::test
