#pragma once

#include "convolt/model.hpp"

// A model whose base is one of Convolt's ONNX exports has its normalisation in the graph, and a
// mean of 0 and a deviation of 1 of its own. It can only swap red and blue before the graph.

namespace convolt {

/// Whether the graph changes its inputs, which it does to floats as to pixels.
bool graph_normalizes(const Model& model);

/// What the model and its graph together do to pixels.
Normalization whole_normalization(const Model& model);

/// The model's own part, if both together are to do `whole`. Throws `ErrorCode::invalid_data` if
/// the graph rules that out.
Normalization normalization_left_to(const Model& model, const Normalization& whole);

}  // namespace convolt
