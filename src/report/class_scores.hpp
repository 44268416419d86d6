#pragma once

#include "convolt/scores.hpp"

namespace convolt::html {

/// A table with a row for each class and a column for each of the `class_metrics`. `keys` go before
/// the names, if there are any.
std::string class_scores(const Evaluation& score, const std::vector<std::string>& names,
                         const std::vector<std::string>& keys = {});

}  // namespace convolt::html
