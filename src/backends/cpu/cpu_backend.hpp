#pragma once

#include <memory>

#include "backends/cpu/team.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// The `cpu` back end. It runs float64 on the reference loops. With a `grain` of 0,
/// it shares even the smallest work among its threads.
std::shared_ptr<Backend> make_cpu_backend(const CpuOptions& options,
                                          int64_t grain = cpu::Team::usual_grain);

}  // namespace convolt
