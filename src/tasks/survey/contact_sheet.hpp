#pragma once

#include <functional>

#include "convolt/survey.hpp"

namespace convolt::html {

/// An example's picture, with this alternative text.
using ShowExample = std::function<std::string(DataSurvey::Place, std::string_view)>;

/// The body of a page with the survey's figures and, if `inputs` is the shape of a batch of images,
/// the `legend` and some examples of each class.
std::string contact_sheet(const DataSurvey& survey, const Shape& inputs, const ShowExample& show,
                          const std::string& legend);

}  // namespace convolt::html
