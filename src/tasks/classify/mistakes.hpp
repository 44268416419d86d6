#pragma once

#include "convolt/evaluation.hpp"

namespace convolt::html {

/// Each mistake with its picture, or a table of them if the examples aren't images. `names` has one
/// for each class.
std::string gallery(const std::vector<Mistake>& mistakes, const Examples& examples,
                    const std::vector<std::string>& names);

}  // namespace convolt::html
