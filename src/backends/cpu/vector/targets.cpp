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

std::string_view choose_target() {
  int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  const char* variable = std::getenv("CONVOLT_MAX_ISA");
  if (const std::string_view limit = variable == nullptr ? "" : variable; !limit.empty()) {
    if (limit != "AVX2" && limit != "SSE4") {
      fail(ErrorCode::invalid_argument, "CONVOLT_MAX_ISA is '{}'; expected AVX2 or SSE4", limit);
    }
    // Better targets have lower bits. Highway 1.0's own DisableTargets doesn't reach its dispatch.
    usable &= ~((limit == "AVX2" ? HWY_AVX2 : HWY_SSE4) - 1);
    hwy::GetChosenTarget().Update(usable);
  }
  if (usable == 0) return {};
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
