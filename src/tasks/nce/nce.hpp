#pragma once

#include "objective/objective.hpp"

namespace convolt {

/// Noise-contrastive estimation, which ops/loss/nce.hpp explains: classification among very many
/// classes, for a Module that ends in the layer `nce`. Null if it has no such layer. Throws
/// `ErrorCode::invalid_model` if that isn't its only output, or the recipe has another loss.
std::shared_ptr<const Objective> nce_objective(const Model& model,
                                               const std::shared_ptr<const Module>& module);

}  // namespace convolt
