#include "formats/image/bmp_header.hpp"

#include <algorithm>
#include <cstdlib>

#include "formats/bytes.hpp"
#include "formats/image/samples.hpp"

namespace convolt {
namespace {

constexpr std::size_t file_header_bytes = 14;
constexpr std::size_t info_header_bytes = 40;

/// The header's fields as they are stored.
struct Fields {
  std::uint32_t header_bytes = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;
  int bits = 0;
  std::uint32_t compression = 0;
  std::uint32_t colours = 0;

  /// The first header of OS/2: 16-bit sizes, and palette entries of 3 bytes.
  bool is_core() const { return header_bytes == 12; }

  /// Its second may end after any field, and gives compressions 3 and 4 other meanings.
  bool is_windows() const {
    return header_bytes == info_header_bytes || header_bytes == 52 || header_bytes == 56 ||
           header_bytes > 64;
  }

  bool has_masks() const { return is_windows() && (compression == 3 || compression == 6); }
  bool has_alpha_mask() const { return has_masks() && (header_bytes >= 56 || compression == 6); }
};

Fields read_fields(ByteReader& file) {
  Fields fields{.header_bytes = file.read<std::uint32_t>()};
  if (!fields.is_core() && (fields.header_bytes < 16 || fields.header_bytes > 124)) {
    reject("the BMP header claims {} bytes; expected 12, or 16 to 124", fields.header_bytes);
  }
  std::string stored(file.take(fields.header_bytes - 4));
  stored.resize(info_header_bytes);
  ByteReader reader(stored);
  fields.width = fields.is_core() ? reader.read<std::uint16_t>() : reader.read<std::int32_t>();
  fields.height = fields.is_core() ? reader.read<std::uint16_t>() : reader.read<std::int32_t>();
  reader.take(2);  // Planes.
  fields.bits = reader.read<std::uint16_t>();
  fields.compression = reader.read<std::uint32_t>();
  reader.take(12);  // The size of the data, and the resolution.
  fields.colours = reader.read<std::uint32_t>();
  return fields;
}

BmpHeader::Encoding encoding_of(const Fields& fields) {
  const int bits = fields.bits;
  const std::uint32_t compression = fields.compression;
  const bool whole_bytes = bits == 16 || bits == 24 || bits == 32;
  if (compression == 0 && (bits == 1 || bits == 2 || bits == 4 || bits == 8 || whole_bytes)) {
    return BmpHeader::rows;
  }
  if (fields.has_masks() && whole_bytes) return BmpHeader::rows;
  if ((compression == 1 && bits == 8) || (compression == 2 && bits == 4) ||
      (compression == 4 && bits == 24 && !fields.is_windows())) {
    return BmpHeader::runs;
  }
  if (compression == 4 && fields.is_windows()) return BmpHeader::jpeg;
  if (compression == 5) return BmpHeader::png;
  reject("Convolt doesn't read BMP compression {} with {} bits a pixel; convert it to PNG",
         compression, bits);
}

/// The palette is what lies between the header and the pixels, or as much of that as is used.
std::vector<BmpHeader::Colour> read_palette(const Fields& fields, std::string_view space) {
  const std::size_t entry = fields.is_core() ? 3 : 4;
  std::size_t count = std::min(space.size() / entry, std::size_t{1} << fields.bits);
  if (fields.colours > 0) count = std::min<std::size_t>(count, fields.colours);
  if (count == 0) reject("the BMP has {} bits a pixel, but no palette", fields.bits);
  std::vector<BmpHeader::Colour> palette;
  for (const std::uint8_t* bgr = unsigned_data(space); palette.size() < count; bgr += entry) {
    palette.push_back({bgr[2], bgr[1], bgr[0]});
  }
  return palette;
}

/// Red, green, blue and alpha.
std::vector<std::uint32_t> read_masks(const Fields& fields, ByteReader file) {
  if (!fields.has_masks()) {
    if (fields.bits == 16) return {0x7C00, 0x03E0, 0x001F, 0};
    return {0xFF0000, 0x00FF00, 0x0000FF, fields.bits == 32 ? 0xFF000000 : 0};
  }
  // They follow the 40-byte header, and are part of the longer ones at the same place.
  file.seek(file_header_bytes + info_header_bytes);
  std::vector<std::uint32_t> masks(4);
  for (int i = 0; i < 3 + fields.has_alpha_mask(); ++i) masks[i] = file.read<std::uint32_t>();
  if ((masks[0] | masks[1] | masks[2]) == 0) reject("the BMP's colour masks are all empty");
  return masks;
}

void expect_rows(const BmpHeader& header) {
  // Some writers leave out the last row's padding.
  const std::size_t needed = header.stride() * (header.size.height - 1) + header.row_bytes();
  if (header.data.size() < needed) {
    reject("the BMP is cut short: {}x{} pixels take {} bytes, and it has {}", header.size.width,
           header.size.height, needed, header.data.size());
  }
}

/// Writers that know no alpha leave its bits 0, so an image that would be invisible has none.
bool uses_alpha(const BmpHeader& header) {
  const std::uint32_t mask = header.masks.back();
  const int step = header.bits / 8;
  for (std::int64_t y = 0; mask != 0 && y < header.size.height; ++y) {
    const char* row = header.data.data() + y * header.stride();
    for (std::int64_t x = 0; x < header.size.width; ++x) {
      const std::string_view pixel(row + x * step, step);
      if ((number_from(pixel, std::endian::little) & mask) != 0) return true;
    }
  }
  return false;
}

/// Gives the image a channel for each mask in use, deep enough for the widest.
void fit_to_masks(BmpHeader& header) {
  if (!uses_alpha(header)) header.masks.pop_back();
  int widest = 0;
  for (const std::uint32_t mask : header.masks) widest = std::max(widest, std::popcount(mask));
  header.size.channels = static_cast<int>(header.masks.size());
  header.size.sample_bytes = sample_bytes_for(widest);
}

bool is_grey(const BmpHeader::Colour& colour) {
  return colour[0] == colour[1] && colour[1] == colour[2];
}

}  // namespace

BmpHeader parse_bmp_header(std::string_view bytes) {
  ByteReader file(bytes);
  file.take(10);  // The signature, and a file size that many writers get wrong.
  const auto data_offset = file.read<std::uint32_t>();
  const Fields fields = read_fields(file);
  if (data_offset < file.position()) reject("the BMP's pixels start inside its header");
  const std::string_view space = file.take(data_offset - file.position());

  BmpHeader header{.size = checked_size(fields.width, std::abs(fields.height), 3),
                   .top_down = fields.height < 0,
                   .bits = fields.bits,
                   .encoding = encoding_of(fields),
                   .data = file.rest()};
  if (header.encoding == BmpHeader::jpeg || header.encoding == BmpHeader::png) return header;
  if (header.encoding == BmpHeader::rows) expect_rows(header);
  if (header.bits > 8) {
    header.masks = read_masks(fields, file);
    fit_to_masks(header);
  } else {
    header.palette = read_palette(fields, space);
    if (std::all_of(header.palette.begin(), header.palette.end(), is_grey)) {
      header.size.channels = 1;
    }
  }
  return header;
}

}  // namespace convolt
