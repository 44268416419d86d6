#ifdef CONVOLT_TIFF
#include <tiffio.h>
#endif

#include <algorithm>
#include <functional>

#include "formats/file.hpp"
#include "formats/image/decode.hpp"
#include "image_checks.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

#ifdef CONVOLT_TIFF

struct TiffFields {
  int width = 3;
  int height = 2;
  int samples = 1;
  int bits = 8;
  int photometric = PHOTOMETRIC_MINISBLACK;
  int compression = COMPRESSION_NONE;
  bool planar = false;
  bool tiled = false;
  std::vector<std::uint16_t> extras;
  std::vector<std::pair<int, int>> tags;  ///< Others that take a number.
  std::function<void(TIFF*)> finish;
  Pixels pixels{1, 2, 3, 4, 5, 6};
};

/// The side of a tile, and the height of a strip.
constexpr int block = 16;

/// The bytes of a strip or tile, as libtiff takes them.
std::string block_of(const TiffFields& page, PixelRect region, int plane) {
  std::string bytes;
  for (int y = region.top; y < region.top + region.height; ++y) {
    std::size_t bit = 8 * bytes.size();
    for (int i = region.left * page.samples; i < (region.left + region.width) * page.samples; ++i) {
      if (page.planar && i % page.samples != plane) continue;
      const std::size_t at = y * page.width * page.samples + i;
      const int value = at < page.pixels.size() ? page.pixels[at] : 0;
      if (page.bits % 8 == 0) {
        bytes += pack({value}, page.bits / 8);
        continue;
      }
      for (int b = page.bits - 1; b >= 0; --b, ++bit) {
        bytes.resize(bit / 8 + 1);
        bytes.back() |= (value >> b & 1) << (7 - bit % 8);
      }
    }
  }
  return bytes;
}

void write_page(TIFF* tiff, const TiffFields& page) {
  std::vector<std::pair<int, int>> tags{
      {TIFFTAG_IMAGEWIDTH, page.width},
      {TIFFTAG_IMAGELENGTH, page.height},
      {TIFFTAG_SAMPLESPERPIXEL, page.samples},
      {TIFFTAG_BITSPERSAMPLE, page.bits},
      {TIFFTAG_PHOTOMETRIC, page.photometric},
      {TIFFTAG_COMPRESSION, page.compression},
      {TIFFTAG_PLANARCONFIG, page.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
      {page.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block}};
  if (page.tiled) tags.emplace_back(TIFFTAG_TILEWIDTH, block);
  tags.insert(tags.end(), page.tags.begin(), page.tags.end());
  for (const auto& [tag, value] : tags) EXPECT_EQ(TIFFSetField(tiff, tag, value), 1) << tag;
  if (!page.extras.empty()) {
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, int(page.extras.size()), page.extras.data());
  }
  if (page.finish) page.finish(tiff);

  const auto write = page.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
  const int width = page.tiled ? block : page.width;
  std::uint32_t index = 0;
  for (int plane = 0; plane < (page.planar ? page.samples : 1); ++plane) {
    for (int top = 0; top < page.height; top += block) {
      const int height = page.tiled ? block : std::min(block, page.height - top);
      for (int left = 0; left < page.width; left += width) {
        std::string bytes = block_of(page, {left, top, width, height}, plane);
        EXPECT_GT(write(tiff, index++, bytes.data(), std::ssize(bytes)), 0);
      }
    }
  }
  TIFFWriteDirectory(tiff);
}

/// In `mode`, "b" is big-endian and "8" is BigTIFF.
std::string tiff_file(const std::vector<TiffFields>& pages, const char* mode = "w") {
  const TempDir dir;
  const std::filesystem::path path = dir.path() / "image.tif";
  TIFF* tiff = TIFFOpen(path.c_str(), mode);
  for (const TiffFields& page : pages) write_page(tiff, page);
  TIFFClose(tiff);
  return read_file(path);
}

/// Changes the first page's `tag`, which has a single value.
std::string with_tag(std::string file, int tag, std::int64_t value) {
  std::size_t at = file.rfind(pack({tag, TIFF_SHORT, 1, 0}, 2));
  if (at == std::string::npos) at = file.rfind(pack({tag, TIFF_LONG, 1, 0}, 2));
  return file.replace(at, 12, pack({tag, TIFF_LONG}, 2) + pack({1, value}, 4));
}

/// Expects `shown` of a page that is one row of `stored`.
void expect_row(const char* name, TiffFields page, const Pixels& stored, const Pixels& shown) {
  page.width = static_cast<int>(stored.size()) / page.samples;
  page.height = 1;
  page.pixels = stored;
  const ImageSize size{page.width, 1, int(shown.size()) / page.width, page.bits > 8 ? 2 : 1};
  expect_decoded({name, tiff_file({page}), size, shown});
}

/// Several strips or tiles, of which the last are not whole.
TiffFields noise(int samples, int bits) {
  TiffFields page{.width = 21, .height = 19, .samples = samples, .bits = bits};
  if (samples >= 3) page.photometric = PHOTOMETRIC_RGB;
  if (samples % 2 == 0) page.extras = {EXTRASAMPLE_UNASSALPHA};
  page.pixels.resize(21 * 19 * samples);
  for (int i = 0; i < std::ssize(page.pixels); ++i) page.pixels[i] = i * i * 31 % (1 << bits);
  return page;
}

ImageSample exactly(const TiffFields& page, const char* mode = "w") {
  return {fmt::format("{}x{} bits, compression {}, planar {}, tiled {}, mode {}", page.samples,
                      page.bits, page.compression, page.planar, page.tiled, mode),
          tiff_file({page}, mode),
          {page.width, page.height, page.samples, page.bits / 8},
          page.pixels};
}

TEST(Tiff, DecodesEveryLayout) {
  for (const int samples : {1, 2, 3, 4}) {
    for (const int bits : {8, 16}) {
      for (int layout = 0; layout < 4; ++layout) {
        TiffFields page = noise(samples, bits);
        page.planar = layout % 2 == 1;
        page.tiled = layout / 2 == 1;
        for (const char* mode : {"wl", "wb", "wl8", "wb8"}) expect_decoded(exactly(page, mode));
      }
    }
  }
}

TEST(Tiff, DecodesTheLosslessCompressions) {
  for (const int compression : {COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE, COMPRESSION_PACKBITS}) {
    for (const int bits : {8, 16}) {
      TiffFields page = noise(3, bits);
      page.compression = compression;
      if (compression != COMPRESSION_PACKBITS) page.tags = {{TIFFTAG_PREDICTOR, 2}};
      expect_decoded(exactly(page, "wb"));
    }
  }
  for (const int compression : {COMPRESSION_NONE, COMPRESSION_CCITTFAX3, COMPRESSION_CCITTFAX4}) {
    expect_row("bilevel",
               {.bits = 1, .photometric = PHOTOMETRIC_MINISWHITE, .compression = compression},
               {1, 0, 0, 1, 1, 1, 0, 1, 0}, {0, 255, 255, 0, 0, 0, 255, 0, 255});
  }
}

TEST(Tiff, StretchesSamplesOfOtherWidths) {
  expect_row("4", {.bits = 4}, {0, 1, 15}, {0, 17, 255});
  expect_row("12", {.bits = 12}, {1, 2048, 4095}, {16, 32776, 65535});
  expect_row("14", {.bits = 14}, {1, 16383, 2, 3}, {4, 65535, 8, 12});
}

TEST(Tiff, ConvertsColours) {
  const std::vector<std::uint16_t> alpha{EXTRASAMPLE_UNASSALPHA};
  expect_row("white is 0",
             {.samples = 2, .bits = 16, .photometric = PHOTOMETRIC_MINISWHITE, .extras = alpha},
             {35, 7}, {65500, 7});
  expect_row("CMYK", {.samples = 4, .photometric = PHOTOMETRIC_SEPARATED},
             {255, 0, 0, 0, 175, 95, 15, 127}, {0, 255, 255, 40, 80, 120});
  expect_row("CMYK and alpha",
             {.samples = 5, .bits = 16, .photometric = PHOTOMETRIC_SEPARATED, .extras = alpha},
             {65535, 0, 0, 535, 9}, {0, 65000, 65000, 9});
  for (const int scale : {1, 256, 257}) {
    const auto palette = [&](TIFF* tiff) {
      std::vector<std::uint16_t> map{10, 20, 30, 40, 50, 255};
      for (std::uint16_t& entry : map) entry *= scale;
      TIFFSetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[2], &map[4]);
    };
    expect_row("palette", {.bits = 1, .photometric = PHOTOMETRIC_PALETTE, .finish = palette},
               {1, 0}, {20, 40, 255, 10, 30, 50});
  }
}

TEST(Tiff, TellsAlphaFromOtherExtraSamples) {
  const auto rgb_and = [](int samples, const std::vector<std::uint16_t>& extras) {
    return TiffFields{.samples = samples, .photometric = PHOTOMETRIC_RGB, .extras = extras};
  };
  expect_row("associated", rgb_and(4, {EXTRASAMPLE_ASSOCALPHA}), {10, 20, 51, 51, 0, 0, 0, 0},
             {50, 100, 255, 51, 0, 0, 0, 0});
  expect_row("associated grey", {.samples = 2, .bits = 16, .extras = {EXTRASAMPLE_ASSOCALPHA}},
             {1000, 13107}, {5000, 13107});
  expect_row("unspecified", rgb_and(4, {EXTRASAMPLE_UNSPECIFIED}), {1, 2, 3, 4}, {1, 2, 3});
  expect_row("unlisted", rgb_and(4, {}), {1, 2, 3, 4}, {1, 2, 3, 4});
  expect_row("second", rgb_and(5, {EXTRASAMPLE_UNSPECIFIED, EXTRASAMPLE_UNASSALPHA}),
             {1, 2, 3, 4, 5}, {1, 2, 3, 5});
}

TiffFields orange_jpeg() {
  TiffFields page = noise(3, 8);
  for (int i = 0; i < std::ssize(page.pixels); ++i) page.pixels[i] = 200 >> i % 3;
  page.photometric = PHOTOMETRIC_YCBCR;
  page.compression = COMPRESSION_JPEG;
  page.tags = {{TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB}, {TIFFTAG_JPEGQUALITY, 100}};
  return page;
}

TEST(Tiff, DecodesJpeg) {
  TiffFields page = orange_jpeg();
  expect_decoded(exactly(page), 1);
  page.tiled = true;
  page.width = page.height = block;
  page.pixels.resize(block * block * 3);
  expect_decoded(exactly(page), 1);
}

TEST(Tiff, AppliesEachOrientation) {
  TiffFields ycbcr{
      .samples = 3,
      .photometric = PHOTOMETRIC_YCBCR,
      .finish = [](TIFF* tiff) { TIFFSetField(tiff, TIFFTAG_YCBCRSUBSAMPLING, 1, 1); },
      .pixels = {124, 86, 182, 2, 128, 128, 3, 128, 128, 4, 128, 128, 5, 128, 128, 6, 128, 128}};
  const Pixels rgb{200, 100, 50, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    ycbcr.tags = {{TIFFTAG_ORIENTATION, orientation}};
    for (const int bits : {8, 16}) {
      expect_decoded(shown(exactly({.bits = bits, .tags = ycbcr.tags}), orientation));
    }
    expect_decoded(shown({"YCbCr", tiff_file({ycbcr}), {3, 2, 3}, rgb}, orientation));
  }
}

TEST(Tiff, FindsTheImageAmongItsSmallerCopies) {
  ImageSample image = exactly(noise(1, 8));
  const TiffFields marked{.tags = {{TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE}}};
  const TiffFields unmarked{.width = 11, .height = 10};
  image.bytes = tiff_file({marked, noise(1, 8), unmarked});
  expect_decoded(image);
}

TEST(Tiff, RefusesWhatIsNotOnePicture) {
  EXPECT_TRUE(refused(tiff_file({{}, {}, {}}), "stack of 3 images"));
  EXPECT_TRUE(refused(tiff_file({noise(1, 8), {.width = 10}}), "stack of 2 images"));
  const auto imagej = [](TIFF* tiff) {
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, "ImageJ=1.54\nimages=40\n");
  };
  EXPECT_TRUE(refused(tiff_file({{.finish = imagej}}), "stack of 40 images"));
  const auto raw = [](TIFF* tiff) {
    const std::uint64_t offset = 0;
    TIFFSetField(tiff, TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE);
    TIFFSetField(tiff, TIFFTAG_SUBIFD, 1, &offset);
  };
  EXPECT_TRUE(refused(tiff_file({{.finish = raw}, noise(1, 16)}), "raw file"));
  EXPECT_TRUE(refused(tiff_file({{.samples = 3, .extras = {0, 0}}}), "has 3 channels"));
  EXPECT_TRUE(refused(tiff_file({{.samples = 3, .photometric = PHOTOMETRIC_CIELAB}}), "L*a*b*"));
}

TEST(Tiff, RefusesSamplesWithoutAScale) {
  const auto of = [](int bits, int format) {
    return tiff_file({{.bits = bits, .tags = {{TIFFTAG_SAMPLEFORMAT, format}}}});
  };
  EXPECT_TRUE(refused(of(32, SAMPLEFORMAT_IEEEFP), "32-bit floats"));
  EXPECT_TRUE(refused(of(16, SAMPLEFORMAT_IEEEFP), "16-bit floats"));
  EXPECT_TRUE(refused(of(16, SAMPLEFORMAT_INT), "16-bit signed integers"));
  EXPECT_TRUE(refused(of(32, SAMPLEFORMAT_UINT), "32-bit integers"));
}

TEST(Tiff, KeepsToTheLimit) {
  const auto square = [](const TiffFields& page, int width_tag, int height_tag) {
    return with_tag(with_tag(tiff_file({page}), width_tag, 16'000), height_tag, 16'000);
  };
  const TiffFields page{.compression = COMPRESSION_LZW, .tiled = true};
  EXPECT_TRUE(refused(square(page, TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH), "limit is 250"));
  EXPECT_TRUE(refused(square(page, TIFFTAG_TILEWIDTH, TIFFTAG_TILELENGTH), "limit is 250"));
}

TEST(Tiff, NeverMakesUpMissingPixels) {
  TiffFields fax = noise(1, 1);
  for (int i = 0; i < std::ssize(fax.pixels); ++i) fax.pixels[i] = i % 5 < 2;
  fax.compression = COMPRESSION_CCITTFAX4;
  TiffFields jpeg = noise(3, 8);
  jpeg.compression = COMPRESSION_JPEG;
  for (TiffFields page : {fax, jpeg}) {
    page.height = block;
    const std::string file = tiff_file({page});
    EXPECT_EQ(decode_image(file).size().height, block);
    EXPECT_TRUE(
        refused(with_tag(file, TIFFTAG_STRIPBYTECOUNTS, page.bits == 1 ? 12 : 60), "damaged"));
  }
}

TEST(Tiff, HandlesDamage) {
  expect_damage_is_handled(tiff_file({{}}));
  expect_damage_is_handled(
      tiff_file({{.bits = 12, .compression = COMPRESSION_LZW, .tiled = true}}));
  expect_damage_is_handled(tiff_file({orange_jpeg()}));
}

#else

TEST(Tiff, NamesTheLibraryThatTheBuildLacks) {
  EXPECT_TRUE(refused("II*" + pack({0}), "libtiff-dev"));
}

TEST(Tiff, Decodes) { GTEST_SKIP() << "this build lacks the library"; }

#endif

}  // namespace
}  // namespace convolt::test
