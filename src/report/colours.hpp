#pragma once

#include <string>

#include "convolt/preprocessing.hpp"

namespace convolt {

using Rgb = ImageFit::Rgb;

/// The colour of a class in pictures. Dozens of them stay distinct.
Rgb distinct_colour(std::size_t number);

namespace html {

std::string css_colour(Rgb colour);

/// A patch of it, for a legend.
std::string swatch(Rgb colour);

}  // namespace html
}  // namespace convolt
