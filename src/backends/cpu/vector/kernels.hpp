#pragma once

#include "backends/cpu/team.hpp"
#include "core/registry.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cpu {

/// The kernel of an operator that is bound by memory. Each file registers those that it implements.
/// Their floats are float32. An operator that has a formula needs none.
struct KernelDef {
  const OpDef* op;
  Kernel (*make)(const Problem&, Team);
  Layouts layouts = Layouts::channels_last;

  std::string_view key() const { return op->name; }
};

using KernelDefs = Registered<KernelDef>;

/// Applies the bias, the residual and the activation of a convolution or a linear layer to the
/// product that its output holds. It needs no scratch memory.
Kernel epilogue(const Problem& problem, Team team);

/// For any problem that has a `Formula`. Its tensors may be pitched.
Kernel formula_kernel(const Problem& problem, Team team);

Kernel max_pool(const Problem& problem, Team team);

}  // namespace convolt::cpu
