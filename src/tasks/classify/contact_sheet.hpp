#pragma once

#include <functional>

#include "convolt/survey.hpp"

namespace convolt::html {

/// Gives an example as the network sees it, as a batch of one.
using ReadExample = std::function<Tensor(DataSurvey::Place)>;

/// The body of a page with the survey's figures, and some examples of each class.
std::string contact_sheet(const DataSurvey& survey, const ReadExample& read);

}  // namespace convolt::html
