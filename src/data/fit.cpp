#include "data/fit.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/tensor_type.hpp"
#include "data/samples.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// The part of an image that is left by torchvision's Resize and then CenterCrop, rounded as there.
SourceBox centre_box(ImageSize source, ImageSize size, double crop) {
  if (!(crop >= 0.01 && crop <= 1)) {
    fail(ErrorCode::invalid_argument, "the crop is {}; expected 0.01 to 1, or 0 for none", crop);
  }
  const auto uncropped = [&](int side) { return static_cast<std::int64_t>(side / crop + 1e-9); };
  std::int64_t width = uncropped(size.width);
  std::int64_t height = uncropped(size.height);
  if (width * source.height >= height * source.width) {
    height = width * source.height / source.width;
  } else {
    width = height * source.width / source.height;
  }
  const auto span = [](double resized, int kept, int original) {
    const double start = std::nearbyint((resized - kept) / 2);
    const auto from = static_cast<float>(start * original / resized);
    const auto to = static_cast<float>((start + kept) * original / resized);
    return std::pair(from, std::max(to, std::nextafter(from, INFINITY)));
  };
  const auto [left, right] = span(width, size.width, source.width);
  const auto [top, bottom] = span(height, size.height, source.height);
  return {left, top, right, bottom};
}

void fit_opaque(ImageView source, ImageSize size, ImageFit fit, std::uint8_t* target) {
  const ImageSize own = source.size;
  const SourceBox box = shown_box(own, size, fit.crop);
  // An image is resized at its own depth, so that its values don't depend on the rest of its batch,
  // and in whichever has fewer channels.
  if (own.channels == size.channels && own.sample_bytes == size.sample_bytes) {
    resize(source, box, size.width, size.height, target, fit.interpolation);
  } else if (size.channels < own.channels) {
    Image grey({own.width, own.height, size.channels, own.sample_bytes});
    convert_samples(source, grey.size(), grey.row(0));
    fit_opaque(grey.view(), size, fit, target);
  } else {
    Image stretched({size.width, size.height, own.channels, own.sample_bytes});
    resize(source, box, size.width, size.height, stretched.row(0), fit.interpolation);
    convert_samples(stretched.view(), size, target);
  }
}

/// `source` over the background, unless it has no alpha to lose on its way to `size`.
std::optional<Image> flattened(ImageView source, ImageSize size, ImageFit::Rgb background) {
  const int channels = source.size.channels;
  if (channels == size.channels) return std::nullopt;
  if (channels > 4 || (size.channels != 1 && size.channels != 3)) {
    reject("the model takes {} channels, and an image of {} can't be converted to them",
           size.channels, channels);
  }
  if (channels % 2 != 0) return std::nullopt;
  return composite(source, background);
}

void fit_letterbox(ImageView source, ImageSize size, ImageFit fit, std::uint8_t* target) {
  Image filled(filled_part(source.size, size, fit));
  fit.letterbox = false;
  fit_image(source, filled.size(), fit, filled.row(0));
  std::memset(target, 0, size.bytes());
  for (int y = 0; y < filled.size().height; ++y)
    std::memcpy(target + y * size.row_bytes(), filled.row(y), filled.size().row_bytes());
}

}  // namespace

ImageSize image_size_of(const Shape& input, int sample_bytes) {
  constexpr int most_channels = 1 << 12;
  if (input.size() != 3 || input[0] < 1 || input[0] > most_channels) {
    reject("images need a model whose input is channels x height x width, not {}",
           to_string(input));
  }
  return checked_size(input[2], input[1], static_cast<int>(input[0]), sample_bytes);
}

Tensor make_image_batch(std::int64_t count, ImageSize size) {
  return Tensor({count, size.channels, size.height, size.width},
                size.sample_bytes == 2 ? DType::u16 : DType::u8, Layout::channels_last);
}

ImageSize size_of_images(const Tensor& batch) {
  return image_size_of(without_batch(batch.shape()), static_cast<int>(size_of(batch.dtype())));
}

ImageView image_at(const Tensor& batch, std::int64_t index) {
  const ImageSize size = size_of_images(batch);
  return {static_cast<const std::uint8_t*>(batch.data()) + index * size.bytes(), size};
}

Image cut_tile(ImageView image, PixelRect tile) {
  const ImageSize own = image.size;
  Image result({tile.width, tile.height, own.channels, own.sample_bytes});
  const std::int64_t pixel = own.pixel_bytes();
  const std::int64_t inside = std::min(tile.width, own.width - tile.left);
  for (int y = 0; y < tile.height; ++y) {
    const std::int64_t row = std::min(tile.top + y, own.height - 1);
    std::uint8_t* line = result.row(y);
    std::memcpy(line, image.pixels + row * own.row_bytes() + tile.left * pixel, inside * pixel);
    for (std::int64_t x = inside; x < tile.width; ++x)
      std::memcpy(line + x * pixel, line + (inside - 1) * pixel, pixel);
  }
  return result;
}

ImageSize filled_part(ImageSize image, ImageSize input, const ImageFit& fit) {
  if (!fit.letterbox) return input;
  const Letterbox place(image, input);
  return {place.width, place.height, input.channels, input.sample_bytes};
}

static PixelRect middle_tile(ImageSize image, ImageSize tile) {
  return {std::max(image.width - tile.width, 0) / 2, std::max(image.height - tile.height, 0) / 2,
          tile.width, tile.height};
}

Letterbox::Letterbox(ImageSize image, ImageSize input) {
  const double scale = std::min(static_cast<double>(input.width) / image.width,
                                static_cast<double>(input.height) / image.height);
  width = std::max(1, static_cast<int>(std::lround(image.width * scale)));
  height = std::max(1, static_cast<int>(std::lround(image.height * scale)));
  scale_x = static_cast<double>(width) / image.width;
  scale_y = static_cast<double>(height) / image.height;
}

SourceBox shown_box(ImageSize source, ImageSize size, double crop) {
  return crop == 0 ? SourceBox::whole(source) : centre_box(source, size, crop);
}

bool is_uniform(ImageView image, std::int64_t first) {
  const std::int64_t step = image.size.pixel_bytes();
  for (std::int64_t at = step; at < image.size.bytes(); at += step) {
    if (std::memcmp(image.pixels + first, image.pixels + at + first, step - first) != 0)
      return false;
  }
  return true;
}

void fit_image(ImageView source, ImageSize size, ImageFit fit, void* target) {
  if (fit.letterbox) return fit_letterbox(source, size, fit, static_cast<std::uint8_t*>(target));
  if (fit.tile)
    return fit_part(cut_tile(source, middle_tile(source.size, size)).view(), size, fit, target);
  const std::optional<Image> flat = flattened(source, size, fit.background);
  if (flat && fit.lacks_background && !is_opaque(source)) {
    reject(
        "the image has transparent pixels, and these weights, of release 0.1, were trained on the "
        "colours under the alpha. Say which colour to lay it over: --set data.background=black "
        "matches most files that they were trained on, and white suits weights for photographs");
  }
  const std::int64_t alpha = source.size.pixel_bytes() - source.size.sample_bytes;
  if (flat && is_uniform(flat->view()) && !is_uniform(source, alpha)) {
    reject(
        "the image is drawn in the background's own colour, so nothing of it shows; set "
        "'data.background' to another, as in --set data.background={}",
        fit.background == ImageFit::Rgb{} ? "white" : "black");
  }
  fit_opaque(flat ? flat->view() : source, size, fit, static_cast<std::uint8_t*>(target));
}

void fit_part(ImageView part, ImageSize size, ImageFit fit, void* target) {
  const std::optional<Image> flat = flattened(part, size, fit.background);
  fit.crop = 0;
  fit_opaque(flat ? flat->view() : part, size, fit, static_cast<std::uint8_t*>(target));
}

}  // namespace convolt
