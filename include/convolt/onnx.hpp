#pragma once

#include <filesystem>

#include "convolt/network.hpp"

namespace convolt {

/// Writes the network in inference mode as an ONNX model with a free batch axis, replacing `file`
/// in one step. Its "input" is float32, channels first: pixels from 0 to 1 if the model has a
/// normalisation, which it then applies itself, and else what the first layer reads; or int64
/// indices for an embedding. With a `layer`, its output is that layer's or block's values.
/// docs/reference/onnx.md has the rest.
///
/// Throws `ErrorCode::invalid_model`, naming the layer, for what ONNX can't express, and
/// `ErrorCode::diverged` for weights that aren't finite.
CONVOLT_API void export_onnx(Network& network, const std::filesystem::path& file,
                             std::string_view layer = {});

}  // namespace convolt
