#pragma once

#include <filesystem>

#include "convolt/preprocessing.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

class Model;

/// Reads a NumPy .npy file in either order and byte order, as a channels-first tensor of the same
/// shape. Booleans and integers without a DType of their own widen to i32 or i64. Throws
/// `ErrorCode::invalid_data`, naming the file, if it is missing or malformed.
CONVOLT_API Tensor load_npy(const std::filesystem::path& file);

/// Writes a .npy file, channels first, replacing `file` in one step. NumPy has no bf16, so that is
/// written as float32.
CONVOLT_API void save_npy(const std::filesystem::path& file, const Tensor& tensor);

/// Turns an array as users save it into a batch for `model`.
///
/// Floats, N × its input, become float32. Images of 8 or 16 bits, N×H×W or N×H×W×C, become N × its
/// input, channels last, converted as image files are; so do floats that are `pixels`. The batch
/// may share the array's elements. Throws `ErrorCode::invalid_data` if they don't fit, or are
/// plainly not what the model's weights were trained on.
CONVOLT_API Tensor to_batch(const Tensor& array, const Model& model,
                            FloatValues floats = FloatValues::automatic);

/// The same for a model's `input()` and `crop()`, with floats taken as they are.
CONVOLT_API Tensor to_batch(const Tensor& array, const Shape& input, ImageFit fit);

/// The same, with examples in their own shape.
CONVOLT_API Tensor to_batch(const Tensor& array);

}  // namespace convolt
