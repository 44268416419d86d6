#include <algorithm>
#include <cstring>

#include "formats/bytes.hpp"
#include "formats/image/bmp_header.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

/// The row that the file stores as its `stored`th.
std::uint8_t* row_of(Image& image, const BmpHeader& header, std::int64_t stored) {
  return image.row(header.top_down ? stored : header.size.height - 1 - stored);
}

void put_from_palette(const BmpHeader& header, std::size_t index, std::uint8_t* pixel) {
  if (index >= header.palette.size()) {
    reject("the BMP uses colour {} of a palette of {}", index, header.palette.size());
  }
  std::copy_n(header.palette[index].begin(), header.size.channels, pixel);
}

template <class Sample>
void put_from_masks(const BmpHeader& header, std::uint32_t value, std::uint8_t* pixel) {
  for (const std::uint32_t mask : header.masks) {
    const int shift = mask == 0 ? 0 : std::countr_zero(mask);
    const std::uint32_t sample = (value & mask) >> shift;
    const std::uint32_t most = mask >> shift;
    const Sample scaled = most == 0 ? 0 : scale_sample<Sample>(sample, most);
    std::memcpy(pixel, &scaled, sizeof scaled);
    pixel += sizeof scaled;
  }
}

/// Writes pixel `x` of `stored`, where narrow ones are packed from the top of each byte.
void put_pixel(const BmpHeader& header, std::string_view stored, std::int64_t x,
               std::uint8_t* pixel) {
  const std::int64_t bit = x * header.bits;
  if (header.bits > 8) {
    const std::string_view bytes(stored.data() + bit / 8, header.bits / 8);
    const std::uint32_t value = number_from(bytes, std::endian::little);
    if (header.size.sample_bytes == 1) {
      put_from_masks<std::uint8_t>(header, value, pixel);
    } else {
      put_from_masks<std::uint16_t>(header, value, pixel);
    }
  } else {
    const unsigned byte = unsigned_data(stored)[bit / 8];
    put_from_palette(header, byte >> (8 - header.bits - bit % 8) & ((1U << header.bits) - 1),
                     pixel);
  }
}

/// Whether a pixel is a byte each of blue, green, red and perhaps alpha, as in nearly every file.
bool is_bgra(const BmpHeader& header) {
  constexpr std::array<std::uint32_t, 4> bgra{0xFF0000, 0xFF00, 0xFF, 0xFF000000};
  return header.bits >= 24 && std::equal(header.masks.begin(), header.masks.end(), bgra.begin());
}

void put_row(const BmpHeader& header, std::string_view stored, std::uint8_t* row) {
  const int width = header.size.width;
  const std::int64_t pixel_bytes = header.size.pixel_bytes();
  if (is_bgra(header)) {
    const int step = header.bits / 8;
    for (std::int64_t x = 0; x < width; ++x, row += pixel_bytes) {
      const std::uint8_t* bgra = unsigned_data(stored) + x * step;
      std::reverse_copy(bgra, bgra + 3, row);
      if (pixel_bytes == 4) row[3] = bgra[3];
    }
    return;
  }
  for (int x = 0; x < width; ++x, row += pixel_bytes) put_pixel(header, stored, x, row);
}

Image decode_rows(const BmpHeader& header) {
  Image image(header.size);
  for (std::int64_t y = 0; y < header.size.height; ++y) {
    put_row(header, header.data.substr(y * header.stride(), header.row_bytes()),
            row_of(image, header, y));
  }
  return image;
}

/// RLE4, RLE8 and OS/2's RLE24: a count and a value to repeat, or a zero and an escape code.
class RunDecoder {
 public:
  explicit RunDecoder(const BmpHeader& header)
      : header_(header), reader_(header.data), image_(header.size) {
    // Pixels that the file jumps over take the first colour.
    const BmpHeader::Colour first =
        header.palette.empty() ? BmpHeader::Colour{} : header.palette[0];
    std::uint8_t* top = image_.row(0);
    for (std::int64_t i = 0; i < header.size.row_bytes(); ++i)
      top[i] = first[i % header.size.channels];
    for (int y = 1; y < header.size.height; ++y) std::copy(top, image_.row(1), image_.row(y));
  }

  Image decode() && {
    while (!at_end()) {
      if (const int count = next_byte(); count > 0) {
        put_repeated(count);
      } else if (const int code = next_byte(); code == end_of_image) {
        break;
      } else {
        escape(code);
      }
    }
    return std::move(image_);
  }

 private:
  enum Escape { end_of_row, end_of_image, jump };

  int next_byte() { return reader_.read<std::uint8_t>(); }

  bool at_end() const {
    const ImageSize& size = header_.size;
    return y_ >= size.height || (y_ == size.height - 1 && x_ >= size.width);
  }

  void escape(int code) {
    if (code == end_of_row) {
      x_ = 0;
      ++y_;
    } else if (code == jump) {
      x_ += next_byte();
      y_ += next_byte();
    } else {
      const std::string_view values = reader_.take((code * header_.bits + 15) / 16 * 2);
      for (int i = 0; i < code; ++i) put(values, i);
    }
  }

  void put_repeated(int count) {
    const std::string_view value = reader_.take((header_.bits + 7) / 8);
    for (int i = 0; i < count; ++i) put(value, header_.bits == 4 ? i % 2 : 0);
  }

  void put(std::string_view values, int index) {
    constexpr int most_padding = 7;  // Some writers encode a row's padding too.
    if (x_ < header_.size.width) {
      put_pixel(header_, values, index, row_of(image_, header_, y_) + x_ * header_.size.channels);
    } else if (x_ >= header_.size.width + most_padding) {
      reject("the BMP is damaged: a run passes the end of its row");
    }
    ++x_;
  }

  const BmpHeader& header_;
  ByteReader reader_;
  Image image_;
  std::int64_t x_ = 0;
  std::int64_t y_ = 0;
};

Image decode_runs(const BmpHeader& header) {
  // Two bytes paint 255 pixels at most. A file may leave some unpainted, but not millions.
  constexpr std::int64_t most_unpainted = 1 << 20;
  if (header.size.pixels() > 128 * std::ssize(header.data) + most_unpainted) {
    reject("the BMP is cut short: {} bytes can't hold {}x{} pixels", header.data.size(),
           header.size.width, header.size.height);
  }
  return RunDecoder(header).decode();
}

}  // namespace

Image decode_bmp(std::string_view bytes) {
  const BmpHeader header = parse_bmp_header(bytes);
  switch (header.encoding) {
    case BmpHeader::jpeg: return decode_jpeg(header.data);
    case BmpHeader::png: return decode_png(header.data);
    case BmpHeader::runs: return decode_runs(header);
    case BmpHeader::rows: break;
  }
  return decode_rows(header);
}

}  // namespace convolt
