#pragma once

#include <optional>

#include "frontends/onnx/writer.hpp"
#include "ir/problem.hpp"

namespace convolt {

/// Adds the ONNX nodes that solve an unfused problem of inference for any batch size, and returns
/// the name of the result. Empty-handed if ONNX can't express it.
std::optional<OnnxWriter::Name> add_to_onnx(OnnxWriter& onnx, const Problem& problem,
                                            const std::vector<OnnxWriter::Name>& inputs);

}  // namespace convolt
