#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>  // jpeglib.h uses FILE without declaring it.
#include <cstdlib>
#include <fstream>
#include <random>

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/exif.hpp"
#include "image_checks.hpp"

#include <jpeglib.h>

namespace convolt::test {
namespace {

struct JpegFields {
  J_COLOR_SPACE space = JCS_GRAYSCALE;
  bool progressive = false;
  bool arithmetic = false;
  bool ycck = false;
  std::vector<std::string> app1;
  std::pair<int, int> sampling{2, 2};  ///< Of the first channel against the others.
  bool noisy = false;
  bool scan_per_channel = false;
  int restart_interval = 0;
};

/// Each of 3×2 `colours` fills a tile of this side, which JPEG keeps almost exactly.
constexpr int tile = 16;

std::string jpeg_file(const JpegFields& fields, const Pixels& colours) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &buffer, &size);
  const int channels = static_cast<int>(colours.size()) / 6;
  info.image_width = 3 * tile;
  info.image_height = 2 * tile;
  info.input_components = channels;
  info.in_color_space = fields.space;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  info.arith_code = fields.arithmetic;
  if (fields.ycck) jpeg_set_colorspace(&info, JCS_YCCK);
  if (fields.space == JCS_RGB) {
    std::tie(info.comp_info[0].h_samp_factor, info.comp_info[0].v_samp_factor) = fields.sampling;
  }
  if (fields.progressive) jpeg_simple_progression(&info);
  const jpeg_scan_info scans[]{{1, {0}, 0, 63}, {1, {1}, 0, 63}, {1, {2}, 0, 63}};
  if (fields.scan_per_channel) {
    info.scan_info = scans;
    info.num_scans = channels;
  }
  info.restart_interval = fields.restart_interval;
  jpeg_start_compress(&info, TRUE);
  for (const std::string& segment : fields.app1) {
    jpeg_write_marker(&info, JPEG_APP0 + 1, unsigned_data(segment), segment.size());
  }
  std::vector<JSAMPLE> row(3 * tile * channels);
  for (int y = 0; y < 2 * tile; ++y) {
    for (int i = 0; i < std::ssize(row); ++i) {
      row[i] = colours[(y / tile * 3 + i / channels / tile) * channels + i % channels];
      if (fields.noisy) row[i] ^= (i * i + y * y * y) % 251;
    }
    JSAMPROW start = row.data();
    jpeg_write_scanlines(&info, &start, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(reinterpret_cast<char*>(buffer), size);
  std::free(buffer);
  return file;
}

void expect_tiles(const std::string& file, int columns, const Pixels& colours) {
  Image image = decode_image(file);
  const int channels = static_cast<int>(colours.size()) / 6;
  ASSERT_EQ(image.size(), (ImageSize{columns * tile, 6 / columns * tile, channels}));
  for (int i = 0; i < std::ssize(colours); ++i) {
    const int x = i / channels % columns * tile + tile / 2;
    const int y = i / channels / columns * tile + tile / 2;
    EXPECT_NEAR(image.row(y)[x * channels + i % channels], colours[i], 1) << "sample " << i;
  }
}

Pixels greys() { return {10, 20, 30, 40, 50, 60}; }

Pixels colours() { return {255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 40, 80, 120}; }

TEST(Jpeg, DecodesGreyAndColourInEveryCoding) {
  for (const bool progressive : {false, true}) {
    for (const bool arithmetic : {false, true}) {
      expect_tiles(jpeg_file({JCS_GRAYSCALE, progressive, arithmetic}, greys()), 3, greys());
      expect_tiles(jpeg_file({JCS_RGB, progressive, arithmetic}, colours()), 3, colours());
    }
  }
}

TEST(Jpeg, GivesAnyRegionAsAWholeDecodingDoes) {
  std::vector<JpegFields> forms{{JCS_GRAYSCALE},
                                {JCS_CMYK},
                                {JCS_RGB, true},
                                {JCS_RGB, false, true},
                                {.space = JCS_RGB, .app1 = {exif_segment(6, std::endian::big)}}};
  for (const auto& sampling : {std::pair(1, 1), {2, 1}, {1, 2}, {2, 2}, {4, 1}}) {
    forms.push_back({.space = JCS_RGB, .sampling = sampling});
  }
  std::mt19937 random(1);
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  for (JpegFields& form : forms) {
    form.noisy = true;
    const int channels = form.space == JCS_GRAYSCALE ? 1 : form.space == JCS_RGB ? 3 : 4;
    const std::string file = jpeg_file(form, Pixels(6 * channels));
    const Image whole = decode_image(file);
    for (int round = 0; round < 300; ++round) {
      PixelRect region{below(whole.size().width), below(whole.size().height)};
      region.width = 1 + below(whole.size().width - region.left);
      region.height = 1 + below(whole.size().height - region.top);
      Image part = decode_region(file, [&](ImageSize size) {
        EXPECT_EQ(size, whole.size());
        return region;
      });
      ASSERT_TRUE(std::ranges::equal(part.pixels(), cut(whole.view(), region).pixels()))
          << "form " << &form - forms.data() << ", round " << round;
    }
  }
}

TEST(Jpeg, TurnsInksIntoLight) {
  const Pixels inverted_inks{255, 0,   0,   255, 0,   255, 0,   255, 0,  0,   255, 255,
                             255, 255, 255, 0,   255, 255, 255, 255, 80, 160, 240, 128};
  expect_tiles(jpeg_file({.space = JCS_CMYK}, inverted_inks), 3, colours());
  expect_tiles(jpeg_file({.space = JCS_CMYK, .ycck = true}, inverted_inks), 3, colours());
}

TEST(Jpeg, AppliesEachOrientation) {
  const std::vector<Pixels> shown{{10, 20, 30, 40, 50, 60}, {30, 20, 10, 60, 50, 40},
                                  {60, 50, 40, 30, 20, 10}, {40, 50, 60, 10, 20, 30},
                                  {10, 40, 20, 50, 30, 60}, {40, 10, 50, 20, 60, 30},
                                  {60, 30, 50, 20, 40, 10}, {30, 60, 20, 50, 10, 40}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    SCOPED_TRACE(orientation);
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      const JpegFields fields{.app1 = {"XMP comes first", exif_segment(orientation, order)}};
      expect_tiles(jpeg_file(fields, greys()), orientation <= 4 ? 3 : 2, shown[orientation - 1]);
    }
  }
}

TEST(Jpeg, IgnoresDamagedExif) {
  for (const Sample& whole : exif_samples()) {
    EXPECT_EQ(exif_orientation(whole.bytes), 6);
    for (std::size_t size = 0; size < whole.bytes.size() - 6; ++size) {
      EXPECT_EQ(exif_orientation(whole.bytes.substr(0, size)), std::nullopt);
    }
  }
  EXPECT_EQ(exif_orientation(exif_segment(0, std::endian::big)), std::nullopt);
  EXPECT_EQ(exif_orientation(exif_segment(9, std::endian::big)), std::nullopt);
  const std::string cut = exif_segment(6, std::endian::big).substr(0, 30);
  expect_tiles(jpeg_file({.app1 = {cut}}, greys()), 3, greys());
}

/// Each way to lay out Huffman scans.
std::vector<JpegFields> scan_layouts() {
  return {{.space = JCS_RGB},
          {.space = JCS_RGB, .progressive = true},
          {.space = JCS_RGB, .progressive = true, .restart_interval = 2},
          {.space = JCS_RGB, .scan_per_channel = true}};
}

TEST(Jpeg, NeedsNoEndMarkerAndIgnoresWhatFollowsOne) {
  for (const JpegFields& fields : scan_layouts()) {
    const std::string file = jpeg_file(fields, colours());
    const Image whole = decode_image(file);
    for (const std::string& changed : {file.substr(0, file.size() - 2),
                                       file.substr(0, file.size() - 1), file + "a video clip"}) {
      expect_decoded({"", changed, whole.size(), pixels_of(whole.view())});
    }
  }
}

TEST(Jpeg, NeverMakesUpMissingPixels) {
  std::vector<JpegFields> forms = scan_layouts();
  forms.push_back({.space = JCS_RGB, .arithmetic = true});
  forms.push_back({.space = JCS_RGB, .progressive = true, .arithmetic = true});
  for (const JpegFields& fields : forms) {
    const std::string file = jpeg_file(fields, colours());
    for (std::size_t size = 3; size + 2 < file.size(); ++size) {
      ASSERT_TRUE(refused(file.substr(0, size), "JPEG")) << size << " of " << file.size();
    }
  }
}

TEST(Jpeg, RefusesAHeaderThatClaimsMoreThanTheFileHolds) {
  for (const bool arithmetic : {false, true}) {
    std::string file = jpeg_file({.arithmetic = arithmetic}, greys());
    const std::size_t frame = file.find(arithmetic ? "\xFF\xC9" : "\xFF\xC0");
    file.replace(frame + 5, 4, pack({15'000, 15'000}, 2, std::endian::big));
    EXPECT_TRUE(refused(file, "can't hold 15000x15000"));
  }
}

// A sanitizer can't work under a limit on the address space.
#ifndef __SANITIZE_ADDRESS__
TEST(Jpeg, IsNotCalledDamagedForLackOfMemory) {
  std::string file = jpeg_file({.progressive = true}, greys()) + std::string(8 << 20, '\0');
  file.replace(file.find("\xFF\xC2") + 5, 4, pack({15'000, 15'000}, 2, std::endian::big));
  const auto decode_in_little_memory = [&] {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * getpagesize() + (300 << 20);  // Room for the pixels alone.
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    try {
      decode_image(file);
    } catch (const std::bad_alloc&) {
      std::_Exit(7);
    }
  };
  EXPECT_EXIT(decode_in_little_memory(), testing::ExitedWithCode(7), "");
}
#endif

TEST(Jpeg, LimitsTheScans) {
  std::string file = jpeg_file({.progressive = true}, greys());
  // The first scan, of which libjpeg takes any number.
  const std::size_t start = file.find("\xFF\xDA");
  std::string scan = file.substr(start, file.find("\xFF\xC4", start) - start);
  file.resize(start);
  scan[9] = 0;  // No bits are left to later scans.
  for (int i = 0; i < 300; ++i) file += scan;
  EXPECT_TRUE(refused(file + "\xFF\xD9", "limit of 200"));
}

}  // namespace
}  // namespace convolt::test
