#include <algorithm>
#include <cmath>

#include "convolt/prediction.hpp"
#include "data/fit.hpp"
#include "formats/file.hpp"
#include "formats/image/encode.hpp"
#include "report/colours.hpp"
#include "report/thumbnail.hpp"

namespace convolt {
namespace {

constexpr int glyph_width = 5;
constexpr int glyph_height = 7;
constexpr std::string_view lettered = "0123456789abcdefghijklmnopqrstuvwxyz .-_/%#";

/// The dots of each of those, in capitals, from the top left in the highest bit.
constexpr std::array<std::uint64_t, lettered.size()> glyphs{
    0x3A33AE62E, 0x11842108E, 0x3A211111F, 0x78217043E, 0x4A52F8842, 0x7E1E0862E, 0x3A10F462E,
    0x7C2221084, 0x3A317462E, 0x3A317842E, 0x3A31FC631, 0x7A31F463E, 0x3E108420F, 0x7A318C63E,
    0x7E10F421F, 0x7E10F4210, 0x3E109C62E, 0x4631FC631, 0x38842108E, 0x4210862E,  0x4654C5251,
    0x42108421F, 0x4775AC631, 0x47359C631, 0x3A318C62E, 0x7A31F4210, 0x3A318D64D, 0x7A31F5251,
    0x3E107043E, 0x7C8421084, 0x46318C62E, 0x46318A944, 0x4631AD771, 0x462A22A31, 0x462A21084,
    0x7C222221F, 0x0,         0x18C,       0x70000,     0x1F,        0x42222210,  0x632222263,
    0x295F57D4A};

/// A name that has other characters gives way to its class's number.
std::string caption_of(const Box& box) {
  const std::string name = lower_case(box.name);
  const bool has_glyphs = name.find_first_not_of(lettered) == std::string::npos;
  return fmt::format("{} {:.0f}%", has_glyphs ? name.substr(0, 30) : fmt::format("#{}", box.label),
                     100 * std::clamp(box.score, 0.0, 1.0));
}

/// Draws on RGB pixels of 8 bits.
class Canvas {
 public:
  explicit Canvas(Tensor& picture)
      : pixels_(picture.values<std::uint8_t>().data()),
        size_(size_of_images(picture)),
        dot_(1 + std::max(size_.width, size_.height) / 600) {}

  void outline(const Box& box) const {
    const auto [left, top, width, height] = region_of(box);
    const Rgb colour = distinct_colour(box.label);
    fill({left, top, width, dot_}, colour);
    fill({left, top + height - dot_, width, dot_}, colour);
    fill({left, top, dot_, height}, colour);
    fill({left + width - dot_, top, dot_, height}, colour);
  }

  /// Above the box, if there is room.
  void caption(const Box& box) const {
    const std::string text = caption_of(box);
    const int width = dot_ * (static_cast<int>(text.size()) * (glyph_width + 1) + 1);
    const int height = dot_ * (glyph_height + 2);
    const int top = std::max(region_of(box).top - height, 0);
    int left = std::max(std::min(region_of(box).left, size_.width - width), 0);
    const Rgb colour = distinct_colour(box.label);
    const bool is_light = 3 * colour[0] + 6 * colour[1] + colour[2] > 1400;
    fill({left, top, width, height}, colour);
    for (const char character : text) {
      const std::uint64_t dots = glyphs[lettered.find(character)];
      for (int i = 0; i < glyph_width * glyph_height; ++i) {
        if ((dots >> (glyph_width * glyph_height - 1 - i) & 1) == 0) continue;
        fill({left + dot_ * (1 + i % glyph_width), top + dot_ * (1 + i / glyph_width), dot_, dot_},
             is_light ? Rgb{} : ImageFit::white);
      }
      left += dot_ * (glyph_width + 1);
    }
  }

 private:
  PixelRect region_of(const Box& box) const {
    const auto pixel = [](float position, int size) {
      return static_cast<int>(std::lround(std::fmin(std::fmax(position, 0), size)));
    };
    const int left = pixel(box.x0, size_.width);
    const int top = pixel(box.y0, size_.height);
    return {left, top, pixel(box.x1, size_.width) - left, pixel(box.y1, size_.height) - top};
  }

  void fill(PixelRect region, Rgb colour) const {
    const int right = std::min(region.left + region.width, size_.width);
    const int bottom = std::min(region.top + region.height, size_.height);
    for (std::int64_t y = std::max(region.top, 0); y < bottom; ++y) {
      for (int x = std::max(region.left, 0); x < right; ++x)
        std::ranges::copy(colour, pixels_ + 3 * (y * size_.width + x));
    }
  }

  std::uint8_t* pixels_;
  ImageSize size_;
  int dot_;  ///< The width of a line, in pixels.
};

}  // namespace

void save_boxes(const std::filesystem::path& file, const std::filesystem::path& image,
                const std::vector<Box>& boxes) {
  Tensor picture = html::as_pixels(html::stretched_file(image));
  const Canvas canvas(picture);
  for (const Box& box : boxes) canvas.outline(box);
  // The first, which are the best, come to lie on top.
  std::for_each(boxes.rbegin(), boxes.rend(), [&](const Box& box) { canvas.caption(box); });
  replace_file_unsynced(file, in_file(file, [&] { return encode_jpeg(image_at(picture, 0)); }));
}

}  // namespace convolt
