#include "image_checks.hpp"

#include <algorithm>

#include "formats/image/decode.hpp"

namespace convolt::test {

void expect_decoded(const ImageSample& sample, int tolerance) {
  SCOPED_TRACE(sample.name);
  const Image image = decode_image(sample.bytes);
  ASSERT_EQ(image.size(), sample.size);
  const Pixels pixels = pixels_of(image.view());
  const auto near = [&](int a, int b) { return std::abs(a - b) <= tolerance; };
  if (!std::ranges::equal(pixels, sample.pixels, near)) {
    EXPECT_EQ(pixels, sample.pixels);
  }

  const Image last = decode_region(sample.bytes, [&](ImageSize size) {
    EXPECT_EQ(size, sample.size);
    return Region{size.width - 1, size.height - 1, 1, 1};
  });
  EXPECT_EQ(pixels_of(last.view()), Pixels(pixels.end() - sample.size.channels, pixels.end()));
}

void expect_decoded(const std::vector<ImageSample>& samples) {
  for (const ImageSample& sample : samples) expect_decoded(sample);
}

testing::AssertionResult refused(const std::string& bytes, std::string_view cause) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { decode_image(bytes); });
}

}  // namespace convolt::test
