#pragma once

#include "convolt/recipe.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// Reads and checks a model file's `train` section, which may be null.
Recipe read_recipe(const yaml::Node& section);

/// The `train` section with every key spelled out, so that a run doesn't depend on the defaults.
yaml::Node write_recipe(const Recipe& recipe);

}  // namespace convolt
