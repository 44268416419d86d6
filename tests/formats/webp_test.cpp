#ifdef CONVOLT_WEBP
#include <webp/encode.h>
#endif

#include "image_checks.hpp"

namespace convolt::test {
namespace {

#ifdef CONVOLT_WEBP

/// A file that holds only the pixels, written by one of libwebp's `encode` functions.
template <class Encode, class... Quality>
std::string simple_file(const Encode& encode, const ImageSample& image, Quality... quality) {
  const std::vector<std::uint8_t> pixels(image.pixels.begin(), image.pixels.end());
  const ImageSize size = image.size;
  std::uint8_t* bytes = nullptr;
  const std::size_t count =
      encode(pixels.data(), size.width, size.height, size.row_bytes(), quality..., &bytes);
  std::string file(bytes, bytes + count);
  WebPFree(bytes);
  return file;
}

std::string chunk(const std::string& type, const std::string& data) {
  return type + pack({std::ssize(data)}, 4) + data + std::string(data.size() % 2, '\0');
}

std::string pixel_chunk(const ImageSample& image) { return image.bytes.substr(12); }

constexpr int has_animation = 2;
constexpr int has_exif = 8;

std::string extended_file(int flags, int width, int height, const std::string& chunks) {
  const std::string header = chunk("VP8X", pack({flags}, 4) + pack({width - 1, height - 1}, 3));
  return chunk("RIFF", "WEBP" + header + chunks);
}

std::string animation(int width, int height, int left, const std::vector<ImageSample>& frames) {
  std::string chunks = chunk("ANIM", pack({0, 0, 0}, 2));
  for (const ImageSample& frame : frames) {
    const std::string place = pack({left / 2, 0, frame.size.width - 1, frame.size.height - 1}, 3);
    chunks += chunk("ANMF", place + pack({100}, 4) + pixel_chunk(frame));
  }
  return extended_file(has_animation, width, height, chunks);
}

/// Its samples count up from `first`.
ImageSample lossless(ImageSize size, int first = 1) {
  ImageSample image{"lossless", "", size, Pixels(size.bytes())};
  for (int& sample : image.pixels) sample = first++;
  image.bytes =
      simple_file(size.channels == 3 ? WebPEncodeLosslessRGB : WebPEncodeLosslessRGBA, image);
  return image;
}

ImageSample lossy(const Pixels& colour) {
  ImageSample image{"lossy", "", {5, 3, static_cast<int>(colour.size())}};
  for (int i = 0; i < 15; ++i)
    image.pixels.insert(image.pixels.end(), colour.begin(), colour.end());
  image.bytes = simple_file(colour.size() == 3 ? WebPEncodeRGB : WebPEncodeRGBA, image, 100.0F);
  return image;
}

TEST(Webp, DecodesEveryForm) {
  expect_decoded({lossless({3, 2, 3}), lossless({3, 2, 4})});
  expect_decoded(lossy({200, 100, 50}), 2);
  expect_decoded(lossy({200, 100, 50, 77}), 2);
}

TEST(Webp, AppliesEachOrientation) {
  for (int orientation = 1; orientation <= 8; ++orientation) {
    for (const std::string& exif :
         {exif_data(orientation), exif_segment(orientation, std::endian::little)}) {
      ImageSample image = lossless({3, 2, 3});
      image.bytes = extended_file(has_exif, 3, 2, pixel_chunk(image) + chunk("EXIF", exif));
      expect_decoded(shown(image, orientation));
    }
  }
}

TEST(Webp, GivesTheFirstFrame) {
  ImageSample first = lossless({3, 2, 3});
  first.bytes = animation(3, 2, 0, {first, lossless({3, 2, 3}, 100)});
  expect_decoded(first);
  expect_decoded({"small",
                  animation(3, 1, 2, {lossless({1, 1, 3})}),
                  {3, 1, 4},
                  {0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 255}});
}

TEST(Webp, KeepsToTheLimit) {
  EXPECT_TRUE(refused(animation(20'000, 20'000, 0, {lossless({1, 1, 3})}), "limit is 250 million"));
  std::string largest = lossless({3, 2, 3}).bytes;
  largest.replace(21, 4, pack({0x0FFFFFFF}, 4));  // Two sides of 14 bits.
  EXPECT_TRUE(refused(largest, "limit is 250 million"));
}

TEST(Webp, HandlesDamage) {
  expect_damage_is_handled(lossy({200, 100, 50, 77}).bytes);
  expect_damage_is_handled(animation(5, 2, 2, {lossless({3, 2, 4})}));
}

#else

TEST(Webp, NamesTheLibraryThatTheBuildLacks) {
  EXPECT_TRUE(refused("RIFF1234WEBPVP8 ", "libwebp-dev"));
}

TEST(Webp, Decodes) { GTEST_SKIP() << "this build lacks the library"; }

#endif

}  // namespace
}  // namespace convolt::test
