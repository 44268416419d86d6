#include <zlib.h>

#include "formats/bytes.hpp"
#include "samples.hpp"

namespace convolt::test {
namespace {

/// Red, green and blue over green, green and red.
constexpr ImageSize flag_size{3, 2, 3};
Pixels flag() { return {255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 255, 0, 0, 255, 0, 255, 0, 0}; }

/// Rows of a BMP, each padded to a multiple of four bytes.
std::string padded(const std::vector<std::string>& rows) {
  std::string data;
  for (const std::string& row : rows) data += row + std::string(-row.size() % 4, '\0');
  return data;
}

/// The flag, bottom row first, given the values of its colours.
std::string flag_rows(std::int64_t red, std::int64_t green, std::int64_t blue, int size) {
  return padded({pack({green, green, red}, size), pack({red, green, blue}, size)});
}

std::string png_chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  const auto sum = static_cast<std::int64_t>(crc32(0, unsigned_data(body), body.size()));
  return pack({std::ssize(data)}, 4, big) + body + pack({sum}, 4, big);
}

}  // namespace

Pixels pixels_of(ImageView image) {
  const int step = image.size.sample_bytes;
  ByteReader reader({reinterpret_cast<const char*>(image.pixels), std::size_t(image.size.bytes())});
  Pixels pixels(image.size.bytes() / step);
  for (int& sample : pixels) sample = number_from(reader.take(step), std::endian::native);
  return pixels;
}

ImageSample shown(ImageSample stored, int orientation) {
  constexpr int places[8][6]{{0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0},
                             {3, 4, 5, 0, 1, 2}, {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2},
                             {5, 2, 4, 1, 3, 0}, {2, 5, 1, 4, 0, 3}};
  const int channels = stored.size.channels;
  Pixels pixels;
  for (const int place : places[orientation - 1]) {
    for (int c = 0; c < channels; ++c) pixels.push_back(stored.pixels[place * channels + c]);
  }
  stored.name += fmt::format("-orientation-{}", orientation);
  stored.pixels = pixels;
  if (orientation >= 5) std::swap(stored.size.width, stored.size.height);
  return stored;
}

std::string bmp_file(const BmpFields& fields, std::string_view data) {
  const bool core = fields.header_bytes == 12;
  std::string header =
      pack({fields.header_bytes}, 4) + pack({fields.width, fields.height}, core ? 2 : 4) +
      pack({1, fields.bits}, 2) +
      pack({fields.compression, 0, 0, 0, std::ssize(fields.palette), 0}, 4) + pack(fields.masks, 4);
  if (fields.header_bytes != 40) header.resize(fields.header_bytes);
  header += pack(fields.palette, core ? 3 : 4);
  const std::int64_t offset = 14 + std::ssize(header);
  return "BM" + pack({offset + std::ssize(data), 0, offset}, 4) + header + std::string(data);
}

std::string png_file(const PngFields& fields, const std::vector<std::string>& rows) {
  std::string raw;
  for (const std::string& row : rows) raw += '\0' + row;
  uLongf size = compressBound(raw.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, unsigned_data(raw), raw.size());
  std::string file = "\x89PNG\r\n\x1A\n";
  file += png_chunk("IHDR", pack({fields.width, fields.height}, 4, big) +
                                pack({fields.bits, fields.colour_type, 0, 0, fields.interlaced}));
  if (!fields.palette.empty()) file += png_chunk("PLTE", fields.palette);
  if (!fields.transparency.empty()) file += png_chunk("tRNS", fields.transparency);
  if (!fields.exif_before.empty()) file += png_chunk("eXIf", fields.exif_before);
  file += png_chunk("IDAT", packed.substr(0, size));
  if (!fields.exif_after.empty()) file += png_chunk("eXIf", fields.exif_after);
  return file + png_chunk("IEND", "");
}

std::string exif_segment(int orientation, std::endian order) {
  const auto entry = [&](int tag, int value) {
    return pack({tag, 3}, 2, order) + pack({1}, 4, order) + pack({value, 0}, 2, order);
  };
  return "Exif" + pack({0, 0}) + (order == big ? "MM" : "II") + pack({42}, 2, order) +
         pack({8}, 4, order) + pack({2}, 2, order) + entry(0x0100, 640) +
         entry(0x0112, orientation) + pack({0}, 4);
}

std::vector<Sample> exif_samples() {
  return {{"little-endian", exif_segment(6, std::endian::little)},
          {"big-endian", exif_segment(6, big)}};
}

std::vector<ImageSample> bmp_samples() {
  const std::vector<std::int64_t> rgb{0xFF0000, 0x00FF00, 0x0000FF};
  const std::string rows8 = flag_rows(0, 1, 2, 1);
  const std::string rows24 = flag_rows(rgb[0], rgb[1], rgb[2], 3);
  std::vector<ImageSample> samples;
  const auto add = [&](const char* name, const BmpFields& fields, const std::string& data) {
    samples.push_back({name, bmp_file(fields, data), flag_size, flag()});
  };
  const auto add_masked = [&](const char* name, int bits, int header_bytes,
                              const std::vector<std::int64_t>& masks) {
    add(name, {.bits = bits, .compression = 3, .header_bytes = header_bytes, .masks = masks},
        flag_rows(masks[0], masks[1], masks[2], bits / 8));
  };
  add("2-bit", {.bits = 2, .palette = rgb}, padded({pack({0b01'01'00'00}), pack({0b00'01'10'00})}));
  add("4-bit", {.bits = 4, .palette = rgb}, padded({pack({0x11, 0x00}), pack({0x01, 0x20})}));
  add("8-bit", {.bits = 8, .palette = rgb}, rows8);
  add("16-bit", {.bits = 16}, flag_rows(0x7C00, 0x03E0, 0x001F, 2));
  add("24-bit", {}, rows24);
  add("24-bit-with-palette", {.palette = {1, 2}}, rows24);
  add("32-bit", {.bits = 32}, flag_rows(rgb[0], rgb[1], rgb[2], 4));
  add("last-row-unpadded", {}, rows24.substr(0, rows24.size() - 3));
  add("top-down", {.height = -2, .bits = 8, .palette = rgb}, rows8.substr(4) + rows8.substr(0, 4));
  add("os2", {.bits = 8, .header_bytes = 12, .palette = rgb}, rows8);
  add("os2-short", {.bits = 8, .header_bytes = 16, .palette = rgb}, rows8);
  add("os2-long", {.header_bytes = 64}, rows24);
  add_masked("565", 16, 40, {0xF800, 0x07E0, 0x001F});
  add_masked("v5-alpha-all-0", 32, 124, {0xFF000000, 0x00FF0000, 0x0000FF00, 0x000000FF});
  add("rle8", {.bits = 8, .compression = 1, .palette = rgb},
      pack({2, 1, 1, 0, 0, 0, /* literal */ 0, 3, 0, 1, 2, 0, 0, 1}));
  add("rle8-jump", {.bits = 8, .compression = 1, .palette = rgb},
      pack({2, 1, 0, 0, /* jump */ 0, 2, 1, 0, 1, 1, 1, 2, 0, 1}));
  add("rle4-odd-literal", {.bits = 4, .compression = 2, .palette = rgb},
      pack({0, 3, 0x11, 0x00, 0, 0, /* runs */ 2, 0x01, 1, 0x20, 0, 1}));
  add("rle24", {.compression = 4, .header_bytes = 64},
      pack({2, 0, 255, 0, 1, 0, 0, 255, 0, 0, 0, 3}) + pack(rgb, 3) + pack({0, 0, 1}));
  add("holding-png", {.bits = 0, .compression = 5},
      png_file({.height = 2, .colour_type = 3, .palette = pack(rgb, 3, big)},
               {pack({0, 1, 2}), pack({1, 1, 0})}));
  const auto add_pair = [&](const char* name, BmpFields fields,
                            const std::vector<std::int64_t>& values, int sample_bytes,
                            const Pixels& pixels) {
    fields.width = 2;
    fields.height = 1;
    const ImageSize size{2, 1, static_cast<int>(pixels.size()) / 2, sample_bytes};
    samples.push_back({name, bmp_file(fields, pack(values, fields.bits / 8)), size, pixels});
  };
  add_pair("32-bit-alpha", {.bits = 32}, {0x00010203, 0x80040506}, 1, {1, 2, 3, 0, 4, 5, 6, 128});
  add_pair("fourth-byte-outside-the-masks", {.bits = 32, .compression = 3, .masks = rgb},
           {0x00010203, 0x80040506}, 1, {1, 2, 3, 4, 5, 6});
  add_pair("v5-rgba",
           {.bits = 32,
            .compression = 3,
            .header_bytes = 124,
            .masks = {0xFF000000, 0xFF0000, 0xFF00, 0xFF}},
           {0x01020300, 0x04050680}, 1, {1, 2, 3, 0, 4, 5, 6, 128});
  add_pair("alpha-bit-fields", {.bits = 16, .compression = 6, .masks = {0xF00, 0xF0, 0xF, 0xF000}},
           {0x0123, 0x8456}, 1, {17, 34, 51, 0, 68, 85, 102, 136});
  add_pair("v4-10-bit",
           {.bits = 32,
            .compression = 3,
            .header_bytes = 108,
            .masks = {0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000}},
           {1 << 30 | 1 << 20 | 2 << 10 | 1023, 0xC0000200}, 2,
           {64, 128, 65535, 21845, 0, 0, 32800, 65535});
  samples.push_back({"1-bit-grey",
                     bmp_file({.width = 9, .height = 1, .bits = 1, .palette = {0xFFFFFF, 0}},
                              padded({pack({0b1010'0000, 0b1000'0000})})),
                     {9, 1, 1},
                     {0, 255, 0, 255, 255, 255, 255, 255, 0}});
  return samples;
}

std::vector<ImageSample> png_samples() {
  const auto row = [](const char* name, const PngFields& fields, const std::string& data,
                      const Pixels& pixels) {
    const int channels = static_cast<int>(pixels.size()) / fields.width;
    const ImageSize size{fields.width, 1, channels, fields.bits == 16 ? 2 : 1};
    return ImageSample{name, png_file(fields, {data}), size, pixels};
  };
  return {
      row("1-bit", {.bits = 1}, pack({0b1010'0000}), {255, 0, 255}),
      row("4-bit", {.bits = 4}, pack({0x01, 0xF0}), {0, 17, 255}),
      row("16-bit", {.bits = 16}, pack({1950, 2050, 65535}, 2, big), {1950, 2050, 65535}),
      row("grey-alpha", {.colour_type = 4}, pack({1, 0, 2, 128, 3, 255}), {1, 0, 2, 128, 3, 255}),
      row("grey-keyed", {.transparency = pack({0, 2})}, pack({1, 2, 3}), {1, 255, 2, 0, 3, 255}),
      row("1-bit-keyed", {.bits = 1, .transparency = pack({0, 1})}, pack({0b1010'0000}),
          {255, 0, 0, 255, 255, 0}),
      row("rgb-16-bit-keyed",
          {.width = 2, .bits = 16, .colour_type = 2, .transparency = pack({1, 2, 3}, 2, big)},
          pack({1, 2, 3, 1, 2, 4}, 2, big), {1, 2, 3, 0, 1, 2, 4, 65535}),
      row("rgb", {.width = 1, .colour_type = 2}, pack({1, 2, 3}), {1, 2, 3}),
      row("rgba-16-bit", {.width = 1, .bits = 16, .colour_type = 6},
          pack({1, 258, 65535, 300}, 2, big), {1, 258, 65535, 300}),
      row("palette-alpha",
          {.width = 2,
           .colour_type = 3,
           .palette = pack({1, 2, 3, 4, 5, 6}),
           .transparency = pack({7})},
          pack({1, 0}), {4, 5, 6, 255, 1, 2, 3, 7}),
      {"interlaced",
       png_file({.height = 2, .interlaced = true},
                {pack({1}), pack({3}), pack({2}), pack({4, 5, 6})}),
       {3, 2, 1},
       {1, 2, 3, 4, 5, 6}},
      {"turned", png_file({.exif_before = exif_data(8)}, {pack({1, 2, 3})}), {1, 3, 1}, {3, 2, 1}},
  };
}

std::vector<ImageSample> pnm_samples() {
  const Pixels colours = flag();
  return {
      {"plain-bitmap", "P1\n3 2\n101\n0 1 0", {3, 2, 1}, {0, 255, 0, 255, 0, 255}},
      {"plain-grey", "P2 # by hand\r\n3 1\r\n15\r\n0 1\t15\r\n", {3, 1, 1}, {0, 17, 255}},
      {"plain-colour", "P3\n1 1\n255\n1 2 3\n", {1, 1, 3}, {1, 2, 3}},
      {"bitmap", "P4\n3 2\n" + pack({0xA0, 0x5F}), {3, 2, 1}, {0, 255, 0, 255, 0, 255}},
      {"starts-with-space", "P5\n#\n3 1\n255\n\n #", {3, 1, 1}, {'\n', ' ', '#'}},
      {"crlf", "P5\r\n3 1\r\n255\r\nabc", {3, 1, 1}, {'a', 'b', 'c'}},
      {"crlf-at-the-end", "P5\r\n3 1\r\n255\r\nabc\r\n", {3, 1, 1}, {'a', 'b', 'c'}},
      {"16-bit",
       "P5 3 1 65535 " + pack({1950, 2050, 65535}, 2, big),
       {3, 1, 1, 2},
       {1950, 2050, 65535}},
      {"12-bit", "P6 1 1 4095 " + pack({1, 2048, 4095}, 2, big), {1, 1, 3, 2}, {16, 32776, 65535}},
      {"plain-9-bit", "P2 3 1 256 0 1 2", {3, 1, 1, 2}, {0, 256, 512}},
      {"colour", "P6\n3 2\n255\n" + std::string(colours.begin(), colours.end()), flag_size,
       colours},
  };
}

}  // namespace convolt::test
