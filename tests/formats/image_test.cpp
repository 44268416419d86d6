#include <cstdlib>

#include "convolt/files.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"
#include "formats/system_library.hpp"
#include "image_checks.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

TEST(Bmp, DecodesEveryForm) { expect_decoded(bmp_samples()); }

TEST(Png, DecodesEveryForm) { expect_decoded(png_samples()); }

TEST(Pnm, DecodesEveryForm) { expect_decoded(pnm_samples()); }

TEST(Bmp, NamesWhatIsWrong) {
  const std::string data(24, '\2');
  EXPECT_TRUE(refused(bmp_file({.width = 0}, data), "size of 0x2"));
  EXPECT_TRUE(refused(bmp_file({.bits = 7}, data), "7 bits"));
  EXPECT_TRUE(refused(bmp_file({.bits = 8}, data), "no palette"));
  EXPECT_TRUE(
      refused(bmp_file({.bits = 8, .palette = {1, 2}}, data), "colour 2 of a palette of 2"));
  EXPECT_TRUE(refused(bmp_file({.bits = 32, .compression = 3, .masks = {0, 0, 0}}, data), "masks"));
  EXPECT_TRUE(refused(bmp_file({.bits = 8, .compression = 1, .palette = {1}}, pack({200, 0, 0, 1})),
                      "passes the end of its row"));
}

TEST(Png, AppliesEachOrientationFromEitherSideOfThePixels) {
  for (const int bytes : {1, 2}) {
    const std::vector<std::string> rows{pack({1, 2, 3, 4, 5, 6}, bytes, std::endian::big),
                                        pack({7, 8, 9, 10, 11, 12}, bytes, std::endian::big)};
    ImageSample stored{"grey-alpha", "", {3, 2, 2, bytes}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}};
    for (int orientation = 1; orientation <= 8; ++orientation) {
      for (const auto chunk : {&PngFields::exif_before, &PngFields::exif_after}) {
        PngFields fields{.height = 2, .bits = 8 * bytes, .colour_type = 4};
        fields.*chunk = exif_data(orientation);
        stored.bytes = png_file(fields, rows);
        expect_decoded(shown(stored, orientation));
      }
    }
  }
}

TEST(Png, RefusesAWrongChecksum) {
  std::string file = png_file({}, {pack({1, 2, 3})});
  file[file.size() - 13] ^= 1;
  EXPECT_TRUE(refused(file, "CRC"));
}

TEST(Pnm, NamesWhatIsWrong) {
  EXPECT_TRUE(refused("P2 1 1 15 16", "sample of 16"));
  EXPECT_TRUE(refused("P5 1 1 0 a", "maximum is 0"));
  EXPECT_TRUE(refused("P5 -1 1 255 a", "expected a number at '-1"));
}

TEST(Image, RefusesAHeaderThatClaimsMoreThanTheFileHolds) {
  constexpr int side = 15'000;
  const BmpFields runs{.width = side, .height = side, .bits = 8, .compression = 1, .palette = {1}};
  EXPECT_TRUE(refused(bmp_file({.width = side, .height = side}, "abc"), "cut short"));
  EXPECT_TRUE(refused(bmp_file(runs, pack({0, 1})), "can't hold"));
  EXPECT_TRUE(refused(png_file({.width = side, .height = side}, {"abc"}), "can't hold"));
  for (char form = '1'; form <= '6'; ++form) {
    EXPECT_TRUE(refused(fmt::format("P{} {} {} 1 1", form, side, side), "pixels take"));
  }
}

TEST(Image, StatesItsLimits) {
  EXPECT_TRUE(refused(bmp_file({.width = 20'000, .height = 20'000}, ""), "limit is 250 million"));
  EXPECT_TRUE(refused(bmp_file({.height = INT32_MIN}, ""), "limit"));
  EXPECT_TRUE(refused(png_file({.width = INT32_MAX, .height = INT32_MAX}, {}), "limit"));
  EXPECT_TRUE(refused("P5 4294967295 4294967295 255 ", "limit"));
}

TEST(Image, NamesFormatsThatItDoesNotRead) {
  EXPECT_TRUE(refused("\xFF\x0A", "doesn't read JPEG XL"));
  EXPECT_TRUE(refused("II*" + pack({0, 16, 0, 0, 0}) + "CR\2", "doesn't read Canon raw"));
  EXPECT_TRUE(refused("<html>\x1B", "starts with '<html>\\x1b'"));
  EXPECT_TRUE(refused("", "empty"));
}

TEST(Image, NamesThePackageOfALibraryThatDoesNotLoad) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data,
                         {"TIFF images need libabsent.so.6", "apt install libabsent6"},
                         [] { SystemLibrary("libabsent.so.6", "TIFF images", "libabsent6"); }));
  const SystemLibrary old("libm.so.6", "TIFF images", "libc6");
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"TIFFClose", "apt install libc6"},
                         [&] { old.function<void()>("TIFFClose"); }));
}

TEST(Image, TextIsNotTakenForAnImage) {
  EXPECT_FALSE(has_image_signature("BMW photos, sorted by model and year"));
  EXPECT_FALSE(has_image_signature("P100,cat"));
}

/// Of the colours alone, in 8 bits.
int largest_difference(ImageView image, std::span<const std::uint8_t> rgb) {
  const Pixels pixels = pixels_of(image);
  const int channels = image.size.channels;
  const int most = image.size.sample_bytes == 1 ? 255 : 65535;
  int largest = 0;
  for (std::size_t i = 0; i < rgb.size(); ++i) {
    const int sample = pixels[i / 3 * channels + (channels < 3 ? 0 : i % 3)];
    largest = std::max(largest, std::abs(scale_sample(sample, most) - rgb[i]));
  }
  return largest;
}

/// BMP Suite and PngSuite, with Pillow's pixels in NAME.npy beside each file.
TEST(Image, AgreesWithPillowOnThePublicSuites) {
  const char* data = std::getenv("CONVOLT_TEST_DATA");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "CONVOLT_TEST_DATA is not set";
  int count = 0;
  for (fs::path file : fs::recursive_directory_iterator(fs::path(data) / "images")) {
    if (!has_image_extension(file.native())) continue;
    SCOPED_TRACE(file.native());
    const Image image = parse_file(file, decode_image);
    // Pillow drops the last pixel of an RLE4 literal of odd length, which garbles this file. The
    // suite has the same picture uncompressed.
    if (file.filename() == "pal4rle.bmp") file.replace_filename("pal4.bmp");
    const Tensor expected = load_npy(file += ".npy");
    ASSERT_EQ(expected.shape(), (Shape{image.size().height, image.size().width, 3}));
    EXPECT_LE(largest_difference(image.view(), expected.values<std::uint8_t>()), 1);
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace convolt::test
