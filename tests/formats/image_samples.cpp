#include <zlib.h>

#include "formats/bytes.hpp"
#include "samples.hpp"

namespace convolt::test {
namespace {

constexpr auto big = std::endian::big;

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
  return file + png_chunk("IDAT", packed.substr(0, size)) + png_chunk("IEND", "");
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
  add("32-bit", {.bits = 32}, flag_rows(0x80FF0000, 0x0000FF00, 0xFF0000FF, 4));
  add("last-row-unpadded", {}, rows24.substr(0, rows24.size() - 3));
  add("top-down", {.height = -2, .bits = 8, .palette = rgb}, rows8.substr(4) + rows8.substr(0, 4));
  add("os2", {.bits = 8, .header_bytes = 12, .palette = rgb}, rows8);
  add("os2-short", {.bits = 8, .header_bytes = 16, .palette = rgb}, rows8);
  add("os2-long", {.header_bytes = 64}, rows24);
  add_masked("565", 16, 40, {0xF800, 0x07E0, 0x001F});
  add_masked("v4-10-bit", 32, 108, {0x3FF00000, 0x000FFC00, 0x000003FF});
  add_masked("v5-rgba", 32, 124, {0xFF000000, 0x00FF0000, 0x0000FF00, 0x000000FF});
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
    return ImageSample{name, png_file(fields, {data}), {fields.width, 1, channels}, pixels};
  };
  return {
      row("1-bit", {.bits = 1}, pack({0b1010'0000}), {255, 0, 255}),
      row("4-bit", {.bits = 4}, pack({0x01, 0xF0}), {0, 17, 255}),
      row("16-bit", {.bits = 16}, pack({0, 32896, 65535}, 2, big), {0, 128, 255}),
      row("grey-alpha", {.colour_type = 4}, pack({1, 0, 2, 128, 3, 255}), {1, 2, 3}),
      row("grey-keyed", {.transparency = pack({0, 2})}, pack({1, 2, 3}), {1, 2, 3}),
      row("rgb", {.width = 1, .colour_type = 2}, pack({1, 2, 3}), {1, 2, 3}),
      row("rgba-16-bit", {.width = 1, .bits = 16, .colour_type = 6},
          pack({0, 32896, 65535, 0}, 2, big), {0, 128, 255}),
      row("palette-alpha",
          {.width = 2,
           .colour_type = 3,
           .palette = pack({1, 2, 3, 4, 5, 6}),
           .transparency = pack({0})},
          pack({1, 0}), {4, 5, 6, 1, 2, 3}),
      {"interlaced",
       png_file({.height = 2, .interlaced = true},
                {pack({1}), pack({3}), pack({2}), pack({4, 5, 6})}),
       {3, 2, 1},
       {1, 2, 3, 4, 5, 6}},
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
      {"16-bit", "P5 3 1 65535 " + pack({0, 32896, 65535}, 2, big), {3, 1, 1}, {0, 128, 255}},
      {"colour", "P6\n3 2\n255\n" + std::string(colours.begin(), colours.end()), flag_size,
       colours},
  };
}

}  // namespace convolt::test
