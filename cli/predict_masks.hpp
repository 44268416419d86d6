#pragma once

#include <filesystem>

#include "arguments.hpp"
#include "convolt/model.hpp"

namespace convolt::cli {

/// `predict --out`: saves a mask and an overlay for each of the `images`.
void predict_masks(const Arguments& arguments, Model model,
                   const std::vector<std::filesystem::path>& images);

}  // namespace convolt::cli
