#include "image_checks.hpp"

#include <algorithm>
#include <optional>
#include <random>

#include "formats/image/decode.hpp"

namespace convolt::test {
namespace {

std::optional<Pixels> pixels_unless_refused(const std::string& bytes) {
  try {
    return pixels_of(decode_image(bytes).view());
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_data) << error.what();
    return std::nullopt;
  }
}

}  // namespace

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
    return PixelRect{size.width - 1, size.height - 1, 1, 1};
  });
  EXPECT_EQ(pixels_of(last.view()), Pixels(pixels.end() - sample.size.channels, pixels.end()));
}

void expect_decoded(const std::vector<ImageSample>& samples) {
  for (const ImageSample& sample : samples) expect_decoded(sample);
}

testing::AssertionResult refused(const std::string& bytes, std::string_view cause) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { decode_image(bytes); });
}

void expect_damage_is_handled(const std::string& file) {
  const Pixels whole = pixels_of(decode_image(file).view());
  testing::internal::CaptureStderr();
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_TRUE(pixels_unless_refused(file.substr(0, size)).value_or(whole) == whole)
        << "cut to " << size << " of " << file.size();
  }
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 100; ++round) {
    std::string changed = file;
    const std::size_t at = random() % file.size();
    changed[at] = static_cast<char>(random());
    try {
      decode_image(changed);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::invalid_data) << error.what();
      ++refusals;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refusals, 0);
}

}  // namespace convolt::test
