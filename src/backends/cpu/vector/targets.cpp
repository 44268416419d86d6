#include "backends/cpu/vector/targets.hpp"

#include <hwy/targets.h>

namespace convolt::cpu {

std::string_view vector_target() {
  const std::vector<int64_t> usable = hwy::SupportedAndGeneratedTargets();
  if (usable.empty()) return {};
  return usable.front() == HWY_AVX3 ? "AVX-512" : hwy::TargetName(usable.front());
}

}  // namespace convolt::cpu
