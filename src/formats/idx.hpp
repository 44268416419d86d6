#pragma once

#include <string_view>

#include "convolt/tensor.hpp"

namespace convolt {

/// The array in an IDX file, the format of MNIST, gzipped or not. Throws
/// `ErrorCode::invalid_data`.
Tensor parse_idx(std::string_view bytes);

}  // namespace convolt
