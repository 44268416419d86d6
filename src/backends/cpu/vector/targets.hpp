#pragma once

// The instruction sets that the vector kernels are compiled for: SSE4, AVX2 and AVX-512 on x86,
// and NEON on Arm. It has to come before every header of Highway's.
//
// A kernel file names itself in HWY_TARGET_INCLUDE. <hwy/foreach_target.h> then includes it once
// more for each further target, with another HWY_NAMESPACE, and so it does the *-inl.hpp headers.

#include <string_view>

#define HWY_WANT_SSE4 1
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLED_TARGETS (~(HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON | HWY_BASELINE_SCALAR))

/// Defines `NAME` in convolt::cpu as a call of the version that suits the processor.
#define CONVOLT_DISPATCH(NAME)                        \
  HWY_EXPORT(NAME);                                   \
  Kernel NAME(const Problem& problem, Team team) {    \
    return HWY_DYNAMIC_DISPATCH(NAME)(problem, team); \
  }

/// The same for a `NAME` that takes a Product.
#define CONVOLT_DISPATCH_PRODUCT(NAME) \
  HWY_EXPORT(NAME);                    \
  Kernel NAME(const Product& product) { return HWY_DYNAMIC_DISPATCH(NAME)(product); }

namespace convolt::cpu {

/// The one in use: "AVX2". Empty if the processor has none of them. The variable
/// CONVOLT_MAX_ISA, set to AVX2 or SSE4, rules out the better ones. Call it before any kernel is
/// made.
std::string_view vector_target();

}  // namespace convolt::cpu
