#pragma once

#include <string>

#include "convolt/tensor.hpp"

namespace convolt::html {

/// Whether a batch of this shape can be shown as pictures.
bool are_images(const Shape& batch);

/// An element that shows a batch of one.
std::string thumbnail(const Tensor& example, std::string_view alternative_text);

}  // namespace convolt::html
