#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "convolt/frame.hpp"
#include "convolt/model.hpp"
#include "convolt/progress.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

/// Reads an image file as a batch of one for `model`, converted just as a data set's images are:
/// 1×C×H×W, channels last, in `u8`, or in `u16` if the file has more than 8 bits.
/// docs/reference/data.md lists the formats.
///
/// Throws `ErrorCode::invalid_data`, naming the file, if it can't be read, or if it is plainly not
/// what the model's weights were trained on.
CONVOLT_API Tensor load_image(const std::filesystem::path& file, const Model& model);

/// The same for a frame, and for the bytes of an image file.
CONVOLT_API Tensor load_image(const Frame& frame, const Model& model);
CONVOLT_API Tensor load_image(std::span<const std::byte> file, const Model& model);

/// The same for a model's `input()` and `crop()`. If `input` is empty, the image keeps its shape.
CONVOLT_API Tensor load_image(const std::filesystem::path& file, const Shape& input, ImageFit fit);

/// The image in its own shape, over white.
CONVOLT_API Tensor load_image(const std::filesystem::path& file);

/// The same for many files, decoded in parallel: N×C×H×W, in the order given. The batch is
/// `u16` if any image is. Without an input, all must have one size, and the batch is in colour if
/// any of them is.
CONVOLT_API Tensor load_images(const std::vector<std::filesystem::path>& files, const Model& model,
                               const ProgressCallback& on_progress = {});
CONVOLT_API Tensor load_images(const std::vector<std::filesystem::path>& files, const Shape& input,
                               ImageFit fit, const ProgressCallback& on_progress = {});
CONVOLT_API Tensor load_images(const std::vector<std::filesystem::path>& files);

/// The images in `folder` and all below it, sorted by path. Hidden files and folders, and files
/// that aren't images, are skipped as in a data set.
CONVOLT_API std::vector<std::filesystem::path> find_images(const std::filesystem::path& folder);

}  // namespace convolt
