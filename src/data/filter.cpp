#include "data/filter.hpp"

#include <algorithm>
#include <cmath>

#include "ops/tensor/resample.hpp"

namespace convolt {

Filter::Filter(int source_size, float from, float to, int target_size, Interpolation interpolation)
    : is_cubic_(interpolation == Interpolation::bicubic) {
  const double step = static_cast<double>(to - from) / target_size;
  for (int i = 0; i < target_size; ++i) {
    add_run(from + (i + 0.5) * step, std::max(step, 1.0), source_size);
  }
}

void Filter::add_run(double centre, double stretch, int source_size) {
  const double radius = (is_cubic_ ? 2 : 1) * stretch;
  // NOLINTBEGIN(bugprone-incorrect-roundings): this is how Pillow rounds.
  const int first = std::max(static_cast<int>(centre - radius + 0.5), 0);
  const int last = std::min(static_cast<int>(centre + radius + 0.5), source_size);
  // NOLINTEND(bugprone-incorrect-roundings)
  const double slope = 1 / stretch;
  const auto height = [&](int x) {
    const double distance = std::abs((x - centre + 0.5) * slope);
    return !is_cubic_     ? std::max(1 - distance, 0.0)
           : distance < 2 ? cubic_weight(distance, -0.5)
                          : 0;
  };
  double sum = 0;
  for (int x = first; x < last; ++x) sum += height(x);
  runs_.push_back({first, last - first, static_cast<std::int32_t>(weights_.size())});
  for (int x = first; x < last; ++x)
    weights_.push_back(
        static_cast<std::int32_t>(std::lround(height(x) / sum * (1 << pixel::fraction_bits))));
}

}  // namespace convolt
