#pragma once

#include <variant>

#include "data/array_set.hpp"
#include "data/catalog.hpp"

namespace convolt {

/// Finds out what `path` holds. Arrays are read, and image files are listed. Throws
/// `ErrorCode::invalid_data` if it is no data set, or could be meant in two ways.
std::variant<ArraySet, Catalog> find_data(const std::filesystem::path& path,
                                          const DataOptions& options);

}  // namespace convolt
