#pragma once

#include <string_view>

#include "convolt/tensor.hpp"

namespace convolt {

/// `load_npy` for bytes in memory: versions 1 to 3 of NumPy's format.
Tensor parse_npy(std::string_view bytes);

}  // namespace convolt
