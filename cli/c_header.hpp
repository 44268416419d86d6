#pragma once

#include "layer_arrays.hpp"

namespace convolt::cli {

/// Writes a layer's arrays, all f32 or all f64, as float32.h or float64.h for a C or CUDA test, and
/// returns that file. docs/reference/commands.md lists its names.
std::filesystem::path save_c_header(const std::filesystem::path& folder,
                                    const NamedTensors& arrays);

}  // namespace convolt::cli
