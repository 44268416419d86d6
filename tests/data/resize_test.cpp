#include "data/resize.hpp"

#include <zlib.h>

#include <cmath>

#include "core/random.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

using Pixels = std::vector<std::uint8_t>;

Pixels noise(ImageSize size) {
  Pixels pixels(size.bytes());
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * i % 251;
  return pixels;
}

Pixels resized(ImageSize size, SourceBox box, int width, int height) {
  Pixels target(ImageSize{width, height, size.channels}.bytes());
  resize({noise(size).data(), size}, box, width, height, target.data());
  return target;
}

/// The sums are Pillow 12.3's:
///   a = (np.arange(w * h * c) ** 2 % 251).astype("uint8").reshape(h, w, c).squeeze()
///   zlib.crc32(Image.fromarray(a).resize((width, height), Image.BILINEAR, box).tobytes())
TEST(Resize, GivesPillowsBytes) {
  const struct {
    ImageSize size;
    SourceBox box;
    int width;
    int height;
    std::uint32_t sum;
  } cases[] = {
      {{500, 375, 3}, {0, 0, 500, 375}, 224, 224, 0xA7C6881E},
      {{32, 32, 3}, {0, 0, 32, 32}, 224, 224, 0xEC93AD63},
      {{97, 61, 1}, {0, 0, 97, 61}, 28, 28, 0x7D8B7A4D},
      {{64, 40, 3}, {0, 0, 64, 40}, 64, 17, 0x9730365B},
      {{5, 70, 3}, {0, 0, 5, 70}, 3, 70, 0x012BC6D9},
      {{200, 150, 3}, {10.5, 20.25, 180, 99.5}, 48, 33, 0x71FB13E5},
  };
  for (const auto& c : cases) {
    const Pixels pixels = resized(c.size, c.box, c.width, c.height);
    EXPECT_EQ(crc32(0, pixels.data(), pixels.size()), c.sum) << "from width " << c.size.width;
  }
}

/// The unnormalised weight of source pixel `from` in target pixel `to`.
double triangle(int from, int source_size, int to, int target_size) {
  const double step = static_cast<double>(source_size) / target_size;
  return std::max(0.0, 1 - std::abs(from + 0.5 - (to + 0.5) * step) / std::max(step, 1.0));
}

TEST(Resize, FollowsTheTriangleFilterAtAnySize) {
  const Random random(2, RandomUse::filler);
  for (int trial = 0; trial < 40; ++trial) {
    const auto side = [&](int i) {
      return 1 + static_cast<int>(below(45, random.at(trial).word[i]));
    };
    const ImageSize size{side(0), side(1), 1 + trial % 5};
    const int width = side(2);
    const int height = side(3);
    const Pixels source = noise(size);
    const Pixels target = resized(size, SourceBox::whole(size), width, height);
    for (int i = 0; i < std::ssize(target); ++i) {
      const int pixel = i / size.channels;
      double sum = 0;
      double weights = 0;
      for (int y = 0; y < size.height; ++y) {
        const double down = triangle(y, size.height, pixel / width, height);
        for (int x = 0; down > 0 && x < size.width; ++x) {
          const double weight = down * triangle(x, size.width, pixel % width, width);
          sum += weight * source[y * size.row_bytes() + x * size.channels + i % size.channels];
          weights += weight;
        }
      }
      // Each of the two passes may round by a half. The rest is this loop's own error.
      ASSERT_NEAR(target[i], sum / weights, 1 + 1e-9) << "trial " << trial << ", byte " << i;
    }
  }
}

TEST(Resize, RefusesABoxOutsideTheImage) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"isn't within"}, [] {
    resized({4, 4, 1}, {0, 0, 5, 4}, 2, 2);
  }));
}

}  // namespace
}  // namespace convolt::test
