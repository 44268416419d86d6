#pragma once

#include <functional>
#include "convolt/recipe.hpp"
#include "convolt/tensor.hpp"
#include "ir/module.hpp"

namespace convolt {

/// The bytes of an ONNX file that computes the Module in inference mode. It first applies
/// `normalization` to a lone input of floats. Throws `ErrorCode::invalid_model`, naming the layer,
/// for what ONNX can't express.
std::string to_onnx(const Module& module,
                    const std::function<Tensor(const std::string& name)>& parameter,
                    const Normalization& normalization,
                    const std::map<std::string, std::string>& metadata);

}  // namespace convolt
