#pragma once

#include <filesystem>
#include <string>

#include "convolt/tensor.hpp"
#include "formats/image/image.hpp"

namespace convolt::html {

/// Whether a batch of this shape can be shown as pictures.
bool are_images(const Shape& batch);

/// As u8, channels last. Floats and 16-bit pixels are stretched from their least to their greatest.
Tensor as_pixels(Tensor example);

/// An image file as a batch of one in colour, stretched to this size. A size of 0 is its own.
Tensor stretched_file(const std::filesystem::path& file, ImageSize size = {});

/// An element that shows a batch of one, with at most so many pixels on its longer side.
std::string thumbnail(const Tensor& example, std::string_view alternative_text,
                      int longest_side = 112);

}  // namespace convolt::html
