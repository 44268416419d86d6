#pragma once

#include "convolt/model.hpp"

namespace convolt {

/// Whether it is "hf:OWNER/NAME", or a folder with a config.json and no model file.
bool names_timm_model(const std::filesystem::path& name);

/// With its weights, its preprocessing, its class names and a recipe for fine-tuning.
Model load_timm_model(const std::filesystem::path& name, const ProgressCallback& on_download);

}  // namespace convolt
