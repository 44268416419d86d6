#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/cuda/generated/warpgroup.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {

/// The one kernel in generated source. Its parameter is an array of its operands' addresses.
inline constexpr const char* generated_kernel_name = "generated";

/// A kernel as text, and how to launch it.
struct GeneratedStage {
  /// CUDA C++ that compiles after the intrinsics, with no header. All sizes are constants in it.
  std::string source;
  int64_t blocks = 1;
  int threads = 1;
  std::vector<OperandPlace> places;         ///< The index of a temporary is its offset in bytes.
  int shared_bytes = 0;                     ///< At `dynamic_shared()`.
  std::optional<WarpgroupProduct> product;  ///< If it has one, only Hopper runs it.

  /// The few types and functions that need a GPU's own instructions. A test that runs generated
  /// source on the host has a version of its own.
  std::string intrinsics() const;

  std::vector<void*> addresses(const Launch& launch) const;
};

/// The kernels that solve a problem, in their order. No sum in them depends on the order in which
/// blocks run.
struct GeneratedPlan {
  std::vector<GeneratedStage> stages;
  std::size_t scratch_bytes = 0;
};

}  // namespace convolt::cuda
