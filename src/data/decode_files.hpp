#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "convolt/error.hpp"
#include "convolt/progress.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

struct DecodedFiles {
  Tensor images;                             ///< A row for each file, black if it is unreadable.
  std::map<std::int64_t, Error> unreadable;  ///< By the file's index.
};

/// `load_images`, but a file that is missing, damaged or in another format is only recorded.
DecodedFiles decode_files(std::span<const std::filesystem::path> files, const Shape& input,
                          const ProgressCallback& on_progress);

}  // namespace convolt
