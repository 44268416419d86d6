#include "data/fit_channels.hpp"

#include <numeric>

namespace convolt {

void fit_channels(Normalization& normalization, const Shape& input) {
  if (!input.empty() && input[0] != 3) normalization.bgr = false;
  for (std::vector<double>* values : {&normalization.mean, &normalization.std}) {
    if (values->size() < 2 || input.empty() || std::ssize(*values) == input[0]) continue;
    *values = {std::accumulate(values->begin(), values->end(), 0.0) / std::ssize(*values)};
  }
}

}  // namespace convolt
