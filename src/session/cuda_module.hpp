#pragma once

#include "runtime/backend.hpp"

namespace convolt {

/// The CUDA back end, loaded on first use from beside the library, so that everything else starts
/// on a machine without CUDA. Throws `ErrorCode::unavailable`, saying why it can't be had.
const BackendModule& cuda_module();

}  // namespace convolt
