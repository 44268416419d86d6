#ifdef CONVOLT_HEIF
#include <libheif/heif.h>
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <cstring>

#include "formats/image/decode.hpp"
#include "image_checks.hpp"

namespace convolt::test {
namespace {

#ifdef CONVOLT_HEIF

// x265 leaks with each image that it writes, and libheif 1.15 with each damaged colour profile.
#ifdef __SANITIZE_ADDRESS__
using IgnoreLeaks = __lsan::ScopedDisabler;
#else
struct IgnoreLeaks {};
#endif

/// Each of 3×2 colours fills a tile of this side.
constexpr int heif_tile = 32;

struct HeifFields {
  int bits = 8;
  bool alpha = false;
  bool premultiplied = false;
  int orientation = 1;
  bool monochrome = false;
  bool full_range = true;
};

void check(const heif_error& error) { ASSERT_EQ(error.code, heif_error_Ok) << error.message; }

class Heif : public testing::TestWithParam<heif_compression_format> {
 protected:
  void SetUp() override {
    heif_init(nullptr);
    if (heif_have_encoder_for_format(GetParam()) == 0 ||
        heif_have_decoder_for_format(GetParam()) == 0) {
      GTEST_SKIP() << "libheif lacks a plug-in for this codec";
    }
  }

  /// libheif 1.15 can write 10 bits of AV1 only as 4:2:2, and so without alpha.
  static bool needs_422(int bits) { return GetParam() == heif_compression_AV1 && bits == 10; }

  /// A lossless file of tiles, each with its Y, Cb, Cr and perhaps alpha.
  static std::string heif_file(const HeifFields& fields, const Pixels& colours) {
    constexpr heif_channel planes[]{heif_channel_Y, heif_channel_Cb, heif_channel_Cr,
                                    heif_channel_Alpha};
    const int channels = fields.monochrome ? 1 : 3 + fields.alpha;
    const int bytes = fields.bits > 8 ? 2 : 1;
    heif_image* image = nullptr;
    check(heif_image_create(3 * heif_tile, 2 * heif_tile,
                            fields.monochrome ? heif_colorspace_monochrome : heif_colorspace_YCbCr,
                            fields.monochrome ? heif_chroma_monochrome : heif_chroma_420, &image));
    for (int c = 0; c < channels; ++c) {
      const int side = c == 1 || c == 2 ? heif_tile / 2 : heif_tile;
      check(heif_image_add_plane(image, planes[c], 3 * side, 2 * side, fields.bits));
      int stride = 0;
      std::uint8_t* plane = heif_image_get_plane(image, planes[c], &stride);
      for (int y = 0; y < 2 * side; ++y) {
        for (int x = 0; x < 3 * side; ++x) {
          const int sample = colours[(y / side * 3 + x / side) * channels + c];
          std::memcpy(plane + y * stride + x * bytes, &sample, bytes);
        }
      }
    }
    heif_image_set_premultiplied_alpha(image, fields.premultiplied);
    std::string file = encode(image, fields);
    heif_image_release(image);
    return file;
  }

  /// The orientation is stored twice, as phones do: as transforms, and in the EXIF data.
  static std::string encode(heif_image* image, const HeifFields& fields) {
    [[maybe_unused]] const IgnoreLeaks ignore;
    heif_context* context = heif_context_alloc();
    heif_encoder* encoder = nullptr;
    check(heif_context_get_encoder_for_format(context, GetParam(), &encoder));
    heif_encoder_set_lossy_quality(encoder, 100);
    heif_encoder_set_lossless(encoder, 1);
    if (needs_422(fields.bits)) check(heif_encoder_set_parameter_string(encoder, "chroma", "422"));
    heif_color_profile_nclx* profile = heif_nclx_color_profile_alloc();
    profile->matrix_coefficients = heif_matrix_coefficients_ITU_R_BT_601_6;
    profile->full_range_flag = fields.full_range;
    check(heif_image_set_nclx_color_profile(image, profile));
    heif_encoding_options* options = heif_encoding_options_alloc();
    options->output_nclx_profile = profile;
    options->image_orientation = static_cast<heif_orientation>(fields.orientation);
    heif_image_handle* handle = nullptr;
    check(heif_context_encode_image(context, image, encoder, options, &handle));
    const std::string exif = exif_data(fields.orientation);
    check(heif_context_add_exif_metadata(context, handle, exif.data(), std::ssize(exif)));

    std::string file;
    heif_writer writer{1, [](heif_context*, const void* data, std::size_t size, void* target) {
                         static_cast<std::string*>(target)->append(static_cast<const char*>(data),
                                                                   size);
                         return heif_error{heif_error_Ok, heif_suberror_Unspecified, ""};
                       }};
    check(heif_context_write(context, &writer, &file));
    heif_image_handle_release(handle);
    heif_encoding_options_free(options);
    heif_nclx_color_profile_free(profile);
    heif_encoder_release(encoder);
    heif_context_free(context);
    return file;
  }

  /// Greys that lie one step apart, each with an alpha of its own.
  static ImageSample greys(const HeifFields& fields) {
    const int half = 1 << (fields.bits - 1);
    const int bytes = fields.bits > 8 ? 2 : 1;
    const auto shown = [&](int sample) {
      return bytes == 1 ? sample : scale_sample<std::uint16_t>(sample, 2 * half - 1);
    };
    ImageSample sample{std::to_string(fields.bits) + " bits", "", {3, 2, 3 + fields.alpha, bytes}};
    Pixels stored;
    for (int i = 0; i < 6; ++i) {
      stored.insert(stored.end(), {half + i, half, half});
      sample.pixels.insert(sample.pixels.end(), 3, shown(half + i));
      if (!fields.alpha) continue;
      stored.push_back(i * 41);
      sample.pixels.push_back(shown(i * 41));
    }
    sample.bytes = heif_file(fields, stored);
    return sample;
  }

  /// `tiles` has a pixel for each.
  static void expect_tiles(const ImageSample& tiles, int tolerance = 0) {
    SCOPED_TRACE(tiles.name);
    ImageSize size = tiles.size;
    size.width *= heif_tile;
    size.height *= heif_tile;
    const Image image = decode_image(tiles.bytes);
    ASSERT_EQ(image.size(), size);
    for (int i = 0; i < 6; ++i) {
      const PixelRect centre{i % tiles.size.width * heif_tile + heif_tile / 2,
                             i / tiles.size.width * heif_tile + heif_tile / 2, 1, 1};
      const Pixels pixel = pixels_of(cut(image.view(), centre).view());
      for (int c = 0; c < size.channels; ++c) {
        EXPECT_NEAR(pixel[c], tiles.pixels[i * size.channels + c], tolerance) << "tile " << i;
      }
    }
  }
};

TEST_P(Heif, KeepsDepthAndAlpha) {
  for (const int bits : {8, 10, 12}) {
    expect_tiles(greys({bits}));
    if (!needs_422(bits)) expect_tiles(greys({bits, true}));
  }
}

TEST_P(Heif, GivesStraightRgb) {
  Pixels stored;
  Pixels straight;
  for (int i = 0; i < 6; ++i) {
    stored.insert(stored.end(), {62, 107, 155, 128});  // 100, 50 and 25 in RGB.
    straight.insert(straight.end(), {199, 100, 50, 128});
  }
  const std::string file = heif_file({.alpha = true, .premultiplied = true}, stored);
  expect_tiles({"premultiplied", file, {3, 2, 4}, straight}, 2);
}

TEST_P(Heif, ExpandsTheRangeOfVideo) {
  const Pixels luma{0, 16, 89, 162, 235, 255};
  for (const bool full_range : {false, true}) {
    Pixels rgb;
    for (const int grey : full_range ? luma : Pixels{0, 0, 85, 170, 255, 255}) {
      rgb.insert(rgb.end(), 3, grey);
    }
    const std::string file = heif_file({.monochrome = true, .full_range = full_range}, luma);
    expect_tiles({"monochrome", file, {3, 2, 3}, rgb});
  }
}

TEST_P(Heif, AppliesEachOrientationOnce) {
  if (greys({.orientation = 2}).bytes.find("imir") == std::string::npos) {
    GTEST_SKIP() << "this libheif writes no transforms for the codec";
  }
  for (int orientation = 1; orientation <= 8; ++orientation) {
    expect_tiles(shown(greys({.orientation = orientation}), orientation));
    expect_tiles(
        shown(greys({.bits = 12, .alpha = true, .orientation = orientation}), orientation));
  }
}

TEST_P(Heif, KeepsToTheLimit) {
  std::string file = greys({}).bytes;
  file.replace(file.find("ispe") + 8, 8, pack({16'000, 16'000}, 4, std::endian::big));
  EXPECT_TRUE(refused(file, "limit is 250 million"));
}

TEST_P(Heif, HandlesDamage) {
  [[maybe_unused]] const IgnoreLeaks ignore;
  expect_damage_is_handled(greys({}).bytes);
}

INSTANTIATE_TEST_SUITE_P(, Heif, testing::Values(heif_compression_HEVC, heif_compression_AV1),
                         [](const auto& test) {
                           return test.param == heif_compression_HEVC ? "heic" : "avif";
                         });

#else

TEST(Heif, NamesTheLibraryThatTheBuildLacks) {
  EXPECT_TRUE(refused("1234ftypheic", "libheif-dev"));
  EXPECT_TRUE(refused("1234ftypavif", "AVIF images need libheif"));
}

TEST(Heif, Decodes) { GTEST_SKIP() << "this build lacks the library"; }

#endif

}  // namespace
}  // namespace convolt::test
