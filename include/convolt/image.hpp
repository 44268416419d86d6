#pragma once

#include <filesystem>
#include <vector>

#include "convolt/progress.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

/// Reads a BMP, PNG, JPEG or PNM file as a batch of one: 1×C×H×W, 8-bit, channels last.
///
/// The image is converted to `input` (channels, height, width) with the model's `crop`, just as a
/// data set's images are. If `input` is empty, it keeps its own shape. Throws
/// `ErrorCode::invalid_data`, naming the file, if it can't be read.
CONVOLT_API Tensor load_image(const std::filesystem::path& file, const Shape& input = {},
                              double crop = 0);

/// The same for many files, decoded in parallel: N×C×H×W, in the order given. If `input` is empty,
/// all must have one size, and the batch is in colour if any of them is.
CONVOLT_API Tensor load_images(const std::vector<std::filesystem::path>& files,
                               const Shape& input = {}, double crop = 0,
                               const ProgressCallback& on_progress = {});

/// The images in `folder` and all below it, sorted by path. Hidden files and folders, and files
/// that aren't images, are passed over as in a data set.
CONVOLT_API std::vector<std::filesystem::path> find_images(const std::filesystem::path& folder);

}  // namespace convolt
