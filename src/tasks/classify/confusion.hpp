#pragma once

#include "convolt/evaluation.hpp"

namespace convolt::html {

/// The confusion matrix: a table for few classes, else a picture with lists of the worst. `names`
/// has one for each class.
std::string confusion(const std::vector<ClassScore>& classes,
                      const std::vector<std::string>& names);

}  // namespace convolt::html
