#pragma once

#include "convolt/recipe.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// Reads and checks a model file's `train` section, which may be null.
Recipe read_recipe(const yaml::Node& section);

/// The `train` section with every key spelled out, so that a run doesn't depend on the defaults.
yaml::Node write_recipe(const Recipe& recipe);

/// Holds a recipe that was made in code to the limits of a model file's `train` section. Throws
/// `ErrorCode::invalid_model`.
void validate(const Recipe& recipe, const std::string& origin = "the recipe");

/// As a model file writes it.
std::string name_of(Loss loss);

}  // namespace convolt
