#pragma once

#include "convolt/recipe.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// One epoch's choices for `resized_crop`, distributed as torchvision's RandomResizedCrop has them.
struct RandomCrop {
  CropArea area;
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;

  /// Depends on nothing else, so the order and the thread that an example is read in don't matter.
  PixelRect pick(std::int64_t example, ImageSize size) const;

  /// A region of the `tile`'s size, whatever the `area`. It lies within an image that is large
  /// enough.
  PixelRect pick_tile(std::int64_t example, ImageSize size, ImageSize tile) const;
};

}  // namespace convolt
