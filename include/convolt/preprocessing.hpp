#pragma once

#include <array>
#include <cstdint>

namespace convolt {

/// The filter that resizes images. Both are antialiased, as Pillow's are.
enum class Interpolation { bilinear, bicubic };

/// How an image is fitted to a model's input. A number stands for a fit with that `crop`.
struct ImageFit {
  using Rgb = std::array<std::uint8_t, 3>;
  static constexpr Rgb white{255, 255, 255};

  /// 0 if images are stretched to the input. Otherwise they keep their proportions, and the input
  /// shows their centre: this share of their shorter side. 0.875 is ImageNet's 224 of 256.
  double crop = 0;
  /// The colour behind transparent pixels.
  Rgb background = white;
  /// Weights of format version 1 were trained on the colours under the alpha. For them, images with
  /// transparent pixels are refused until `Model::set_background` says which colour that was.
  bool lacks_background = false;
  Interpolation interpolation = Interpolation::bilinear;
  /// Images keep their own scale, and a segmenter sees them in tiles of the input's size.
  bool tile = false;
  /// Images keep their proportions, and lie in the input's top left corner. The rest is black.
  bool letterbox = false;

  ImageFit() = default;
  ImageFit(double share) : crop(share) {}

  /// Changes the crop alone.
  ImageFit& operator=(double share) {
    crop = share;
    return *this;
  }
};

/// A value in a mask as its file has it: a number, or a colour.
struct MaskValue {
  static constexpr std::int32_t none = -1;
  static constexpr std::int32_t first_colour = 1 << 24;

  std::int32_t code = none;  ///< A number, or `first_colour` + 0xRRGGBB.

  bool is_colour() const { return code >= first_colour; }
  bool operator==(const MaskValue&) const = default;
};

/// What an array of floats holds.
enum class FloatValues {
  /// What the model's weights were trained on. Floats that plainly are something else are refused.
  automatic,
  pixels,  ///< Pixels from 0 to 1, which are resized and normalised as an image's are.
  raw,     ///< Values that go into the first layer as they are.
};

}  // namespace convolt
