#pragma once

#include <string>
#include <string_view>

#include "backends/cuda/generated/schedule.hpp"

namespace convolt::cuda {

/// The one kernel in generated source. Its parameter is an array of its operands' addresses.
inline constexpr const char* generated_kernel_name = "formula";

/// The few types and functions that need a GPU's own instructions. A test that runs generated
/// source on the host has a version of its own.
std::string_view gpu_intrinsics();

/// CUDA C++ that compiles after the intrinsics, with no header. All sizes are constants in it.
std::string source_of(const Schedule& schedule);

}  // namespace convolt::cuda
