#include "tasks/segment/pictures.hpp"

#include <algorithm>
#include <utility>

#include "convolt/prediction.hpp"
#include "data/fit.hpp"
#include "data/masks/class_table.hpp"
#include "data/originals.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/encode.hpp"
#include "report/colours.hpp"
#include "report/html.hpp"
#include "report/thumbnail.hpp"

namespace convolt {
namespace {

constexpr Rgb unlabelled_colour{255, 255, 255};
constexpr int picture_side = 240;

bool is_background(std::size_t number, const std::string& name) {
  const std::string word = lower_case(name);
  return word.find("background") != std::string::npos || word == "#000000" ||
         (number == 0 && word == "0");
}

Rgb class_colour(std::size_t number, const std::string& name) {
  if (const std::optional<std::uint32_t> own = colour_named(name)) {
    const auto part = [&](int shift) { return static_cast<std::uint8_t>(*own >> shift); };
    return {part(16), part(8), part(0)};
  }
  return is_background(number, name) ? Rgb{} : distinct_colour(number);
}

std::vector<Rgb> class_colours(const std::vector<std::string>& classes) {
  std::vector<Rgb> colours;
  colours.reserve(classes.size());
  for (const std::string& name : classes) colours.push_back(class_colour(colours.size(), name));
  return colours;
}

/// The mask's size. Throws unless it is i32, and has nothing but those classes.
ImageSize checked_mask(const Tensor& mask, std::size_t classes) {
  const auto is_class = [&](std::int32_t number) {
    return number >= 0 && std::cmp_less(number, classes);
  };
  if (mask.dtype() != DType::i32 || mask.shape().size() != 2 || classes > Mask::unlabelled ||
      !std::ranges::all_of(mask.values<std::int32_t>(), is_class)) {
    fail(ErrorCode::invalid_argument,
         "the mask is {} {}; expected i32 height x width, with numbers of the {} classes",
         name_of(mask.dtype()), to_string(mask.shape()), classes);
  }
  return checked_size(mask.shape()[1], mask.shape()[0], 1);
}

}  // namespace

void save_mask(const std::filesystem::path& file, const Tensor& mask,
               const std::vector<std::string>& classes) {
  ImageSize size = checked_mask(mask, classes.size());
  size.sample_bytes = classes.size() > 256 ? 2 : 1;
  const Tensor numbers = mask.to(size.sample_bytes == 2 ? DType::u16 : DType::u8);
  std::vector<std::uint8_t> palette;
  if (size.sample_bytes == 1) {
    for (const Rgb& colour : class_colours(classes))
      palette.insert(palette.end(), colour.begin(), colour.end());
    palette.resize(3 * 256);
  }
  replace_file_unsynced(
      file, encode_png({static_cast<const std::uint8_t*>(numbers.data()), size}, palette));
}

void save_overlay(const std::filesystem::path& file, const std::filesystem::path& image,
                  const Tensor& mask, const std::vector<std::string>& classes) {
  Tensor picture = html::as_pixels(html::stretched_file(image, checked_mask(mask, classes.size())));
  const std::vector<Rgb> colours = class_colours(classes);
  for (std::uint8_t* pixel = picture.values<std::uint8_t>().data();
       const std::int32_t number : mask.values<std::int32_t>()) {
    const Rgb& colour = colours[number];
    for (int c = 0; c < 3 && colour != Rgb{}; ++c) pixel[c] = (pixel[c] + colour[c] + 1) / 2;
    pixel += 3;
  }
  replace_file_unsynced(file, in_file(file, [&] { return encode_jpeg(image_at(picture, 0)); }));
}

namespace html {

Mask shrunk(const Mask& mask) {
  const int side = std::max({mask.width, mask.height, picture_side});
  const auto scaled = [&](std::int64_t size) {
    return static_cast<int>(std::max<std::int64_t>(1, size * picture_side / side));
  };
  return mask.resized(scaled(mask.width), scaled(mask.height));
}

std::string beside_masks(const Examples& examples, std::int64_t index,
                         const std::vector<Mask>& masks, const std::vector<std::string>& classes,
                         std::string_view text) {
  const ImageSize size{masks[0].width, masks[0].height, 3};
  const std::filesystem::path file = examples.file(index);
  const Tensor example = file.empty() ? examples.read(index, 1) : stretched_file(file, size);
  std::string strip =
      !file.empty() || are_images(example.shape()) ? thumbnail(example, text, picture_side) : "";
  const std::vector<Rgb> colours = class_colours(classes);
  for (const Mask& mask : masks) {
    Image picture(size);
    for (std::uint8_t* pixel = picture.row(0); const std::uint16_t number : mask.classes)
      pixel =
          std::ranges::copy(number < colours.size() ? colours[number] : unlabelled_colour, pixel)
              .out;
    strip += image(picture.view(), "mask");
  }
  return "<div class=strip>" + strip + "</div>";
}

std::vector<std::string> swatches(const std::vector<std::string>& classes) {
  std::vector<std::string> keys;
  keys.reserve(classes.size());
  for (const Rgb& colour : class_colours(classes)) keys.push_back(swatch(colour));
  return keys;
}

std::string mask_legend(const std::vector<std::string>& classes) {
  return class_legend(classes, swatches(classes), swatch(unlabelled_colour) + "unlabelled");
}

}  // namespace html
}  // namespace convolt
