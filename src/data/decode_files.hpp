#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "convolt/error.hpp"
#include "convolt/progress.hpp"
#include "convolt/tensor.hpp"
#include "formats/image/image.hpp"

namespace convolt {

struct DecodedFiles {
  Tensor images;                             ///< A row for each file, black if it is unreadable.
  std::map<std::int64_t, Error> unreadable;  ///< By the file's index.
};

/// `load_images`, but a file that is missing, damaged or in another format is only recorded.
DecodedFiles decode_files(std::span<const std::filesystem::path> files, const Shape& input,
                          double crop, const ProgressCallback& on_progress);

/// The same for files that will be streamed: `images` gets its shape, but no rows. Headers are
/// checked, and only if `thoroughly` are the pixels too.
DecodedFiles check_files(std::span<const std::filesystem::path> files, const Shape& input,
                         bool thoroughly, const ProgressCallback& on_progress);

/// The size that the images will have, as far as the first one tells.
ImageSize expected_size(std::span<const std::filesystem::path> files, const Shape& input);

}  // namespace convolt
