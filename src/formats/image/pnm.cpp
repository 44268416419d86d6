#include <algorithm>
#include <charconv>

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/samples.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

/// Reads the text of a header, and the samples of the plain forms P1 to P3.
class Words {
 public:
  explicit Words(std::string_view text) : text_(text), rest_(text) {}

  std::uint32_t number(std::size_t most_digits = std::string_view::npos) {
    while (!rest_.empty() && (is_space(rest_[0]) || rest_[0] == '#')) skip_separator();
    if (rest_.empty()) reject("the PNM is cut short");
    const std::string_view digits = rest_.substr(0, most_digits);
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc()) {
      reject("the PNM is damaged: expected a number at '{}'", printable(rest_.substr(0, 12)));
    }
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  /// The `size` bytes after the one character of white space that ends the header.
  std::string_view raster(std::size_t size) {
    // Windows programs end it with two. As the first sample may be 10, there must be more evidence.
    const std::string_view header = text_.substr(0, text_.size() - rest_.size());
    const bool crlf = header.find("\r\n") != std::string_view::npos || rest_.size() == size + 2;
    if (crlf && rest_.starts_with("\r\n")) rest_.remove_prefix(1);
    if (!rest_.empty()) skip_separator();
    expect(size);
    return rest_.substr(0, size);
  }

  void expect(std::size_t size) const {
    if (rest_.size() < size) {
      reject("the PNM is cut short: its pixels take {} bytes, and it has {}", size, rest_.size());
    }
  }

 private:
  static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  /// One character, or a comment with the end of its line.
  void skip_separator() {
    const std::size_t last = rest_[0] == '#' ? rest_.find_first_of("\r\n") : 0;
    rest_.remove_prefix(std::min(last, rest_.size() - 1) + 1);
  }

  std::string_view text_;
  std::string_view rest_;
};

/// An image of the samples from 0 to `most` that `next` gives.
template <class Next>
Image scaled_image(ImageSize size, std::uint32_t most, const Next& next) {
  Image image(size);
  with_samples(image, [&]<class Sample>(std::span<Sample> samples) {
    for (Sample& sample : samples) {
      const std::uint32_t value = next();
      if (value > most) reject("the PNM has a sample of {}, but a maximum of {}", value, most);
      sample = scale_sample<Sample>(value, most);
    }
  });
  return image;
}

/// In a bitmap 1 is black, and digits need nothing between them.
Image decode_plain(Words& words, ImageSize size, std::uint32_t most, bool bitmap) {
  words.expect(size.pixels() * size.channels);
  if (!bitmap) return scaled_image(size, most, [&] { return words.number(); });
  Image image = scaled_image(size, most, [&] { return words.number(1); });
  for (std::uint8_t& sample : image.pixels()) sample = 255 - sample;
  return image;
}

Image decode_bits(Words& words, ImageSize size) {
  const std::int64_t stride = (size.width + 7) / 8;
  const std::uint8_t* bits = unsigned_data(words.raster(stride * size.height));
  Image image(size);
  for (int y = 0; y < size.height; ++y, bits += stride) {
    for (int x = 0; x < size.width; ++x) {
      image.row(y)[x] = (bits[x / 8] & 0x80 >> x % 8) != 0 ? 0 : 255;
    }
  }
  return image;
}

Image decode_samples(Words& words, ImageSize size, std::uint32_t most) {
  ByteReader reader(words.raster(size.bytes()), std::endian::big);
  if (most > 255) return scaled_image(size, most, [&] { return reader.read<std::uint16_t>(); });
  if (most < 255) return scaled_image(size, most, [&] { return reader.read<std::uint8_t>(); });
  Image image(size);
  std::copy_n(unsigned_data(reader.rest()), size.bytes(), image.row(0));
  return image;
}

}  // namespace

Image decode_pnm(std::string_view bytes) {
  // P1, P2 and P3 are a bitmap, grey and colour in digits; P4, P5 and P6 the same in bytes.
  const int form = bytes.at(1) - '0';
  const bool bitmap = form % 3 == 1;
  Words words(bytes.substr(2));
  const std::uint32_t width = words.number();
  const std::uint32_t height = words.number();
  ImageSize size = checked_size(width, height, form % 3 == 0 ? 3 : 1);
  const std::uint32_t most = bitmap ? 1 : words.number();
  if (most < 1 || most > 65535) reject("the PNM's maximum is {}; expected 1 to 65535", most);
  size.sample_bytes = most > 255 ? 2 : 1;
  if (form <= 3) return decode_plain(words, size, most, bitmap);
  return bitmap ? decode_bits(words, size) : decode_samples(words, size, most);
}

}  // namespace convolt
