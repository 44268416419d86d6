#pragma once

#include <string>
#include <vector>

#include "convolt/preprocessing.hpp"

namespace convolt {

using Rgb = ImageFit::Rgb;

/// The colour of a class in pictures. Dozens of them stay distinct.
Rgb distinct_colour(std::size_t number);

namespace html {

std::string css_colour(Rgb colour);

/// A patch of it, for a legend.
std::string swatch(Rgb colour);

/// The first few hundred classes, each after its swatch in `keys`, and then `last`, which is HTML.
std::string class_legend(const std::vector<std::string>& classes,
                         const std::vector<std::string>& keys, const std::string& last);

}  // namespace html
}  // namespace convolt
