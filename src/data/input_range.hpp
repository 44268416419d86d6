#pragma once

#include "convolt/dataset.hpp"
#include "model/provenance.hpp"

/// Telling inputs of another kind or scale from those that are merely unusual. Each check throws
/// `ErrorCode::invalid_data`, and only where the difference is plain.
namespace convolt {

/// Of an evenly spaced sample, which is the same whether or not the examples are streamed.
InputRange measure_range(const Examples& examples);

/// `check_inputs` for a batch that may be a single example, or a few of one kind.
void check_batch(const Model& model, const Tensor& batch, FloatValues floats);

/// The same for pixels that have been measured. `is_many` says that they are a fair sample of a
/// set.
void check_pixels(const Model& model, const InputRange& given, bool is_many);

/// Compares the held-out splits with the training split.
void check_splits_alike(const Dataset& data, FloatValues floats);

}  // namespace convolt
