#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace convolt {

/// The names in a data set's own list of classes, one a line; none if there is no such file. Throws
/// `ErrorCode::invalid_data` if one comes twice.
std::vector<std::string> read_class_names(const std::filesystem::path& file);

}  // namespace convolt
