#pragma once

#include <cstdint>
#include <functional>

namespace convolt {

/// Told now and then how far a long task has come, always on the thread that started the task.
/// The last call has `done == total`. May be empty.
using ProgressCallback = std::function<void(std::int64_t done, std::int64_t total)>;

}  // namespace convolt
