#pragma once

#include <filesystem>
#include <vector>

#include "arguments.hpp"
#include "convolt/model.hpp"

// The parts of `predict` whose results are in the pixels of each image file.

namespace convolt::cli {

/// Saves each image's mask and overlay in --out.
void predict_masks(const Arguments& arguments, Model model,
                   const std::vector<std::filesystem::path>& images);

/// Prints each image's boxes, and with --out also draws them.
void predict_boxes(const Arguments& arguments, const Model& model,
                   const std::vector<std::filesystem::path>& images);

}  // namespace convolt::cli
