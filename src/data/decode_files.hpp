#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "convolt/error.hpp"
#include "data/originals.hpp"

namespace convolt {

struct DecodedFiles {
  /// A row for each file, black if it is unreadable. No rows if they would pass the memory budget.
  Tensor images;
  std::vector<FileFacts> facts;
  std::map<std::int64_t, Error> unreadable;  ///< By the file's index.
};

/// `load_images` with the `input`, `crop`, `memory_budget` and `on_progress` of the options. A file
/// that is missing, damaged or in another format is only recorded.
DecodedFiles decode_files(std::span<const std::filesystem::path> files, const DataOptions& options);

}  // namespace convolt
