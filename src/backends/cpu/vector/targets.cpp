#include "backends/cpu/vector/targets.hpp"

#include <hwy/targets.h>

#include <cstdlib>

#include "core/fail.hpp"

namespace convolt::cpu {
namespace {

std::string_view choose_target() {
  const char* variable = std::getenv("CONVOLT_MAX_ISA");
  if (const std::string_view limit = variable == nullptr ? "" : variable; !limit.empty()) {
    if (limit != "AVX2" && limit != "SSE4") {
      fail(ErrorCode::invalid_argument, "CONVOLT_MAX_ISA is '{}'; expected AVX2 or SSE4", limit);
    }
    // Better targets have lower bits.
    hwy::DisableTargets((limit == "AVX2" ? HWY_AVX2 : HWY_SSE4) - 1);
  }
  const std::vector<int64_t> usable = hwy::SupportedAndGeneratedTargets();
  if (usable.empty()) return {};
  return usable.front() == HWY_AVX3 ? "AVX-512" : hwy::TargetName(usable.front());
}

}  // namespace

std::string_view vector_target() {
  static const std::string_view target = choose_target();
  return target;
}

}  // namespace convolt::cpu
