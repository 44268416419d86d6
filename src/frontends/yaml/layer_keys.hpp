#pragma once

#include "frontends/yaml/variables.hpp"
#include "ir/layer.hpp"

namespace convolt {

/// The values that `keys` gives to those of `def`, checked, and the defaults for the others. It
/// doesn't look at any other key.
Keys read_layer_keys(const LayerDef& def, const yaml::Node& keys, Variables& variables);

}  // namespace convolt
