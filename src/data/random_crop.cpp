#include "data/random_crop.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"

namespace convolt {

Region RandomCrop::pick(std::int64_t example, ImageSize size) const {
  constexpr int attempts = 10;
  constexpr double most_aspect = 4.0 / 3;
  constexpr std::uint32_t site = 0x100;  // Clear of those that the device's augmentation uses.
  const auto rounded = [](double side) { return static_cast<int>(std::lround(side)); };

  const Random random(seed, RandomUse::augmentation, site, epoch);
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const RandomBits bits = random.at(example * attempts + attempt);
    const double pixels =
        size.pixels() * std::lerp(area.min, area.max, unit_interval(bits.word[0]));
    const double aspect = std::pow(most_aspect, 2 * unit_interval(bits.word[1]) - 1);
    const int width = rounded(std::sqrt(pixels * aspect));
    const int height = rounded(std::sqrt(pixels / aspect));
    if (width < 1 || width > size.width || height < 1 || height > size.height) continue;
    return {static_cast<int>(below(size.width - width + 1, bits.word[2])),
            static_cast<int>(below(size.height - height + 1, bits.word[3])), width, height};
  }
  const int width = std::min(size.width, rounded(size.height * most_aspect));
  const int height = std::min(size.height, rounded(size.width * most_aspect));
  return {(size.width - width) / 2, (size.height - height) / 2, width, height};
}

}  // namespace convolt
