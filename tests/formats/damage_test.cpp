#include <gtest/gtest.h>

#include "convolt/error.hpp"
#include "core/random.hpp"
#include "formats/idx.hpp"
#include "formats/image/decode.hpp"
#include "formats/image_list.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "samples.hpp"

namespace convolt::test {
namespace {

/// Whether `action` succeeds. The only other outcome allowed is a refusal of the data.
template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_data) << error.what();
    return false;
  }
}

template <class Samples, class Parser>
void change_bytes(const Samples& samples, const Parser& parse) {
  const Random random(1, RandomUse::filler);
  int refusals = 0;
  std::uint64_t draw = 0;
  for (const auto& sample : samples) {
    SCOPED_TRACE(sample.name);
    for (int i = 0; i < 100; ++i) {
      const RandomBits bits = random.at(draw++);
      std::string bytes = sample.bytes;
      bytes[below(bytes.size(), bits.word[0])] = static_cast<char>(bits.word[1]);
      bytes[below(bytes.size(), bits.word[2])] = static_cast<char>(bits.word[3]);
      refusals += !succeeds([&] { parse(bytes); });
    }
  }
  EXPECT_GT(refusals, 0);
}

TEST(Damage, ChangedBytesAreReadOrRefused) {
  change_bytes(bmp_samples(), decode_image);
  change_bytes(png_samples(), decode_image);
  change_bytes(pnm_samples(), decode_image);
  change_bytes(npy_samples(), parse_npy);
  change_bytes(idx_samples(), parse_idx);
  change_bytes(safetensors_samples(), parse_safetensors);
  change_bytes(list_samples(),
               [](std::string_view bytes) { parse_image_list(bytes, has_image_extension); });
}

template <class Parser>
void cut_arrays(const std::vector<ArraySample>& samples, const Parser& parse) {
  for (const ArraySample& sample : samples) {
    for (std::size_t size = 0; size < sample.bytes.size(); ++size) {
      EXPECT_FALSE(succeeds([&] { parse(sample.bytes.substr(0, size)); }))
          << sample.name << " cut to " << size;
    }
  }
}

TEST(Damage, ACutArrayIsRefused) {
  cut_arrays(npy_samples(), parse_npy);
  cut_arrays(idx_samples(), parse_idx);
  cut_arrays(safetensors_samples(), parse_safetensors);
}

TEST(Damage, ACutImageIsRefusedUnlessEveryPixelIsThere) {
  for (const std::vector<ImageSample>& samples : {bmp_samples(), png_samples(), pnm_samples()}) {
    for (const ImageSample& sample : samples) {
      if (sample.name == "plain-grey") continue;  // Its last number, 15, cut short is a valid 1.
      for (std::size_t size = 0; size < sample.bytes.size(); ++size) {
        succeeds([&] {
          EXPECT_EQ(pixels_of(decode_image(sample.bytes.substr(0, size)).view()), sample.pixels)
              << sample.name << " cut to " << size;
        });
      }
    }
  }
}

}  // namespace
}  // namespace convolt::test
