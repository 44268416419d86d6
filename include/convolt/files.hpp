#pragma once

#include <filesystem>

#include "convolt/tensor.hpp"

namespace convolt {

/// Reads a NumPy .npy file in either order and byte order, as a channels-first tensor of the same
/// shape. Booleans and integers without a DType of their own widen to i32 or i64. Throws
/// `ErrorCode::invalid_data`, naming the file, if it is missing or malformed.
CONVOLT_API Tensor load_npy(const std::filesystem::path& file);

/// Writes a .npy file, channels first, replacing `file` in one step. NumPy has no bf16, so that is
/// written as float32.
CONVOLT_API void save_npy(const std::filesystem::path& file, const Tensor& tensor);

/// Turns an array as users save it into a batch for a model whose examples have the shape `input`.
///
/// Floats, N × `input`, become float32. 8-bit images, N×H×W or N×H×W×C, become N × `input`,
/// channels last, converted as image files are. If `input` is empty, examples keep their own shape.
/// The batch may share the array's elements. Throws `ErrorCode::invalid_data` if they don't fit.
CONVOLT_API Tensor to_batch(const Tensor& array, const Shape& input = {}, double crop = 0);

}  // namespace convolt
