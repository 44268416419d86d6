#include <cstdlib>

#include "backends/cpu/vector/targets.hpp"
#include "core/fail.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/targets.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

int64_t compiled_target() { return HWY_TARGET; }

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

HWY_EXPORT(compiled_target);

/// On x86, Highway's library also asks for PCLMUL and AES, whatever its user was compiled with.
/// Some virtual machines hide those two, and no kernel needs them.
int64_t supported_targets() {
#if HWY_ARCH_X86
  if (!__builtin_cpu_supports("sse4.2")) return 0;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd");
  return HWY_SSE4 | (avx2 ? HWY_AVX2 : 0) | (avx2 && avx512 ? HWY_AVX3 : 0);
#else
  return hwy::SupportedTargets();
#endif
}

std::string_view choose_target() {
  int64_t usable = supported_targets() & HWY_TARGETS;
  const char* variable = std::getenv("CONVOLT_MAX_ISA");
  if (const std::string_view limit = variable == nullptr ? "" : variable; !limit.empty()) {
    if (limit != "AVX2" && limit != "SSE4") {
      fail(ErrorCode::invalid_argument, "CONVOLT_MAX_ISA is '{}'; expected AVX2 or SSE4", limit);
    }
    // Better targets have lower bits. Highway 1.0's own DisableTargets doesn't reach its dispatch.
    usable &= ~((limit == "AVX2" ? HWY_AVX2 : HWY_SSE4) - 1);
  }
  if (usable == 0) return {};
  hwy::GetChosenTarget().Update(usable);
  const int64_t target = HWY_DYNAMIC_DISPATCH(compiled_target)();
  return target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target);
}

}  // namespace

std::string_view vector_target() {
  static const std::string_view target = choose_target();
  return target;
}

}  // namespace convolt::cpu
#endif
