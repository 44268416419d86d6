#pragma once

#include "convolt/api.hpp"

namespace convolt {

/// Bounds how many threads share any one job of this process, on every device: decoding images,
/// streaming them, and the kernels of a device "cpu" that names no number of its own. It applies to
/// the jobs and devices that start afterwards. 0 lifts the bound, which leaves the usable cores.
CONVOLT_API void limit_threads(int threads);

}  // namespace convolt
