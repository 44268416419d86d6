#pragma once

#include <cstdint>
#include <functional>

#include "convolt/progress.hpp"

namespace convolt {

/// How many cores this process may use, by its affinity and its container's quota.
int usable_cores();

/// Calls `task` with each of 0 to count - 1, on the usable cores. Threads start and end with the
/// call, so this is for work such as decoding files, not for kernels.
///
/// If tasks throw, the rest are dropped and the exception of the lowest index is thrown again.
void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task,
               const ProgressCallback& on_progress = {});

}  // namespace convolt
