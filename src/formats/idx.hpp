#pragma once

#include <filesystem>
#include <string_view>

#include "convolt/tensor.hpp"

namespace convolt {

/// The array in an IDX file, the format of MNIST, gzipped or not. Throws
/// `ErrorCode::invalid_data`.
Tensor parse_idx(std::string_view bytes);

/// The same for a file, which errors name.
Tensor load_idx(const std::filesystem::path& file);

}  // namespace convolt
