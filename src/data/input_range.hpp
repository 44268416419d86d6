#pragma once

#include "convolt/dataset.hpp"
#include "data/provenance.hpp"

/// Telling inputs of another kind or scale from those that are merely unusual. Each check throws
/// `ErrorCode::invalid_data`, and only where the difference is plain.
namespace convolt {

/// `check_inputs` for a batch that may be a single example, or a few of one kind.
void check_batch(const Model& model, const Tensor& batch, FloatValues floats);

/// Whether that can refuse a single image of this type at all.
bool checks_single_images(const Model& model, DType dtype);

/// `check_batch` for image files, each of which may have a depth of its own.
void check_files(const Model& model, const Examples& examples);

/// Whether the weights were trained on pixels that are far brighter or darker than these.
bool is_on_another_scale(const Model& model, const Examples& pixels);

/// Compares the held-out splits with the training split, and the depths within each.
void check_splits_alike(const Dataset& data, FloatValues floats);

}  // namespace convolt
