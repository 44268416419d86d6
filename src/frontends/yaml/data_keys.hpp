#pragma once

#include <string>
#include <vector>

#include "convolt/preprocessing.hpp"
#include "convolt/recipe.hpp"
#include "convolt/types.hpp"
#include "frontends/yaml/syntax/node.hpp"

/// The keys of a model file that describe its data: `input`, `classes` and `data`. A null node
/// leaves the matter to the data.
namespace convolt {

struct ClassList {
  int count = 0;
  std::vector<std::string> names;  ///< Empty if the classes are only counted.
};

Shape read_input(const yaml::Node& node);

ClassList read_classes(const yaml::Node& node);
yaml::Node write_classes(const ClassList& classes);

double read_crop(const yaml::Node& node);
Interpolation read_interpolation(const yaml::Node& node);

ImageFit::Rgb read_background(const yaml::Node& node);
yaml::Node write_background(ImageFit::Rgb colour);

/// Checks the lists against the channels of `input`, unless that is empty.
Normalization read_normalization(const yaml::Node& section, const Shape& input);

/// The section `data`.
yaml::Node write_data(const Normalization& normalization, const ImageFit& fit);

}  // namespace convolt
