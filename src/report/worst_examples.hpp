#pragma once

#include <functional>

#include "convolt/dataset.hpp"

namespace convolt::html {

/// The examples with the largest `errors`, the worst first, as pictures if they are images.
/// `caption` gives the lines of text below one.
std::string worst_examples(const Examples& examples, const std::vector<double>& errors,
                           const std::function<std::vector<std::string>(std::int64_t)>& caption);

/// The name of an example's file, or else its number.
std::string example_name(const Examples& examples, std::int64_t index);

}  // namespace convolt::html
