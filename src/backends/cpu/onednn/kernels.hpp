#pragma once

#include "backends/cpu/team.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cpu {

/// "2.6.3"
std::string onednn_version();

/// For any of a convolution's three operators, in float32 and channels last.
std::vector<Candidate> onednn_conv(const Problem& problem, const KernelOptions& options, Team team);

/// The same for a linear layer's.
std::vector<Candidate> onednn_linear(const Problem& problem, const KernelOptions& options,
                                     Team team);

}  // namespace convolt::cpu
