#pragma once

#include "convolt/model.hpp"

namespace convolt::html {

/// A drawing of the shapes that an example passes through, and a table of the layers.
std::string layers(const Model& model);

}  // namespace convolt::html
