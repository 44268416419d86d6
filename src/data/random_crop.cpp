#include "data/random_crop.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"

namespace convolt {
namespace {

/// Clear of those that the device's augmentation uses.
constexpr std::uint32_t crop_site = 0x100;

}  // namespace

PixelRect RandomCrop::pick(std::int64_t example, ImageSize size) const {
  constexpr int attempts = 10;
  constexpr double most_aspect = 4.0 / 3;
  const auto rounded = [](double side) { return static_cast<int>(std::lround(side)); };

  const Random random(seed, RandomUse::augmentation, crop_site, epoch);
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

PixelRect RandomCrop::pick_tile(std::int64_t example, ImageSize size, ImageSize tile) const {
  const RandomBits bits = Random(seed, RandomUse::augmentation, crop_site, epoch).at(example);
  // Drawing the centre and then moving the tile inside shows the edges about as often as the rest.
  const auto start = [](int side, int tile_side, std::uint32_t word) {
    const int centre = static_cast<int>(below(side, word));
    return std::clamp(centre - tile_side / 2, 0, std::max(side - tile_side, 0));
  };
  return {start(size.width, tile.width, bits.word[0]),
          start(size.height, tile.height, bits.word[1]), tile.width, tile.height};
}

}  // namespace convolt
