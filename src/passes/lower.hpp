#pragma once

#include "ir/layer.hpp"

namespace convolt {

struct Lowered {
  std::vector<ValueId> outputs;  ///< By layer.
  std::vector<ParameterDef> parameters;
};

/// Adds the layers' forward nodes to `graph`. They compute in the type of `input`, and so do the
/// weights that multiply it; if the input is indices, in `dtype`. An error names the layer and its
/// origin.
Lowered lower(Graph& graph, std::span<const Layer> layers, ValueId input, bool training,
              DType dtype = DType::f32);

}  // namespace convolt
