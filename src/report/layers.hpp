#pragma once

#include "ir/module.hpp"

namespace convolt::html {

/// A drawing of the shapes, a table of the layers, and the text of the model file.
std::string layers(const Module& module, const std::string& file_text);

}  // namespace convolt::html
