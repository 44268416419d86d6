// Transparency and depth, from a file or an array to the batch.

#include <fmt/core.h>

#include "convolt/files.hpp"
#include "convolt/image.hpp"
#include "convolt/training.hpp"
#include "data/digest.hpp"
#include "data_dir.hpp"
#include "formats/samples.hpp"

namespace convolt::test {
namespace {

/// One row of pixels, each 0xAARRGGBB.
std::string rgba_bmp(const std::vector<std::int64_t>& pixels) {
  const std::int64_t count = std::ssize(pixels);
  return "BM" + pack({54 + 4 * count, 0, 54, 40, count, 1, 1 | 32 << 16, 0, 0, 0, 0, 0, 0}, 4) +
         pack(pixels, 4);
}

Model model_for(const std::string& keys) {
  return Model::parse("{layers: [flatten, linear: {features: 2}], " + keys + "}");
}

template <class... Arguments>
concept CanLoadImage = requires(Arguments... arguments) {
  load_image("", arguments...);
};
template <class... Arguments>
concept CanLoadImages = requires(Arguments... arguments) {
  load_images({}, arguments...);
};
template <class... Arguments>
concept CanMakeBatch = requires(Arguments... arguments) {
  to_batch(Tensor(), arguments...);
};

static_assert(CanLoadImage<Model> && CanLoadImage<Shape, double> && !CanLoadImage<Shape>);
static_assert(CanLoadImages<Model> && CanLoadImages<Shape, double> && !CanLoadImages<Shape>);
static_assert(CanMakeBatch<Model> && CanMakeBatch<Shape, double> && !CanMakeBatch<Shape>);

TEST(Transparency, ShowsTheBackground) {
  const DataDir dir;
  const auto file = dir.write("ink.bmp", rgba_bmp({0xFF000000, 0x00000000, 0x80000000}));
  EXPECT_EQ(values_of(load_image(file, model_for("input: [1, 1, 3]"))), (Ints{0, 255, 127}));
  EXPECT_EQ(load_image(file).shape(), (Shape{1, 3, 1, 3}));

  const Model tinted = model_for("input: [3, 1, 3], data: {background: [200, 100, 0]}");
  const Ints expected{0, 0, 0, 200, 100, 0, 100, 50, 0};
  EXPECT_EQ(values_of(load_image(file, tinted)), expected);
  EXPECT_EQ(values_of(load_image(file, tinted.input(), tinted.crop())), expected);
  EXPECT_EQ(values_of(load_image(file, Model::parse(tinted.to_yaml()))), expected);
  const Tensor array =
      Tensor::from<std::uint8_t>({0, 0, 0, 255, 0, 0, 0, 0, 0, 0, 0, 128}, {1, 1, 3, 4});
  EXPECT_EQ(values_of(to_batch(array, tinted)), expected);
}

TEST(Transparency, IsLaidOverTheBackgroundBeforeResizing) {
  const DataDir dir;
  const auto file = dir.write("hidden.bmp", rgba_bmp({0xFF000000, 0x00FF0000}));
  EXPECT_EQ(values_of(load_image(file, model_for("input: [3, 1, 1]"))), (Ints{128, 128, 128}));
}

TEST(Transparency, ThatHidesADrawingIsRefusedAndNeverSkipped) {
  const DataDir dir;
  for (const char* split : {"train", "test"}) {
    dir.write(fmt::format("{}/a/1.bmp", split), rgba_bmp({0xFFFFFFFF, 0x00FFFFFF}));
    dir.write(fmt::format("{}/b/1.bmp", split), rgba_bmp({0x00000000, 0xFFFFFFFF}));
  }
  for (const std::int64_t budget : {0, 1}) {
    const DataOptions options{.skip_unreadable = true, .memory_budget = budget};
    EXPECT_TRUE(dir.refuses({"1.bmp", "data.background=black"}, options));
    const Dataset data =
        dir.load(data_options(model_for("input: [1, 1, 2], data: {background: black}"), options));
    EXPECT_EQ(values_of(data.train.read(0, 2)), (Ints{255, 0, 0, 255}));
  }
}

TEST(Transparency, HasAKeyThatIsChecked) {
  for (const char* value : {"red", "[1, 2]", "[0, 0, 256]", "[0.5, 0, 0]"}) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"'background'"},
                           [&] { model_for(fmt::format("data: {{background: {}}}", value)); }));
  }
}

TEST(Depth, OfSixteenBitsIsKeptResidentOrStreamed) {
  const DataDir dir;
  dir.image("train/a/eight.pgm", 3);
  dir.write("train/a/sixteen.pgm", "P2 2 1 65535 1950 2050");
  dir.write("train/b/sixteen.pgm", "P2 1 1 65535 2051");
  dir.write("test/b/sixteen.pgm", "P2 1 1 65535 2052");
  for (const std::int64_t budget : {0, 1}) {
    const Dataset data = dir.load({.input = {1, 1, 1}, .memory_budget = budget});
    EXPECT_EQ(data.train.is_streamed(), budget == 1);
    EXPECT_EQ(values_of(data.train.read(0, 3)), (Ints{3 * 257, 2000, 2051}));
    EXPECT_DOUBLE_EQ(measure_normalization(data.train).mean[0], (771 + 2000 + 2051) / 3.0 / 65535);
  }
  EXPECT_EQ(values_of(load_image(dir / "train/a/sixteen.pgm", {3, 1, 4}, 0)),
            (Ints{1950, 1950, 1950, 1975, 1975, 1975, 2025, 2025, 2025, 2050, 2050, 2050}));
}

TEST(Depth, ResizesAsEightBitsDo) {
  Tensor narrow({1, 23, 31, 3}, DType::u8);
  Tensor wide(narrow.shape(), DType::u16);
  for (int i = 0; i < narrow.size(); ++i) {
    wide.values<std::uint16_t>()[i] = 257 * (narrow.values<std::uint8_t>()[i] = i * i % 251);
  }
  for (const Shape& input : {Shape{3, 7, 9}, Shape{1, 40, 12}}) {
    const Ints expected = values_of(to_batch(narrow, input, 0.8));
    const Ints found = values_of(to_batch(wide, input, 0.8));
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i] / 257.0, expected[i], 1.5);
  }
}

TEST(Depth, OfFloatsThatArePixelsIsWhatTheyNeed) {
  const Model model = model_for("input: [1, 1, 2]");
  const auto pixels = [&](float a, float b) {
    return to_batch(Tensor::from<float>({a, b}, {1, 1, 2}), model, FloatValues::pixels);
  };
  EXPECT_EQ(pixels(0.2F, 1).dtype(), DType::u8);
  EXPECT_EQ(values_of(pixels(0.2F, 1)), (Ints{51, 255}));
  EXPECT_EQ(values_of(pixels(0.25F, 1)), (Ints{16384, 65535}));
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_data, {"holds 2,", "--floats raw"}, [&] { pixels(0, 2); }));
}

/// Run folders hold these. The figure is zlib.crc32(b, 3) << 32 | zlib.adler32(b) in Python.
TEST(Digests, AreThoseOfThePixelsInAnyContainer) {
  const DataDir dir;
  dir.write("train/a/text.pgm", "P2 3 1 255 97 98 99");
  dir.write("train/b/binary.pgm", "P5\n# a comment\n3 1 255\nabc");
  dir.write("test/b/upright.pgm", "P5 1 3 255\nabc");
  const Dataset data = dir.load({.input = {3, 5, 5}});
  const Digest expected = 0x3762FF9B024D0127;
  EXPECT_EQ(digests_of(data.train), (std::vector{expected, expected}));
  EXPECT_NE(digests_of(data.test)[0], expected);
  const Examples array{Tensor::from<std::uint8_t>({97, 98, 99}, {1, 1, 1, 3}), {0}};
  EXPECT_EQ(digests_of(array)[0], expected);
}

TEST(Digests, SeeThroughFullAlphaAndGreyInColour) {
  const DataDir dir;
  dir.write("train/a/grey.pgm", "P2 2 1 255 97 98");
  dir.write("train/a/opaque.bmp", rgba_bmp({0xFF616161, 0xFF626262}));
  dir.write("train/a/rgb.ppm", "P3 2 1 255 97 97 97 98 98 98");
  dir.write("test/a/tinted.ppm", "P3 2 1 255 97 97 97 98 98 99");
  dir.write("test/a/veiled.bmp", rgba_bmp({0xFF616161, 0xFE626262}));
  const Dataset data = dir.load({.input = {3, 1, 2}});
  const std::vector<Digest> same = digests_of(data.train);
  EXPECT_EQ(same, std::vector(3, same[0]));
  for (const Digest other : digests_of(data.test)) EXPECT_NE(other, same[0]);
}

TEST(Depth, OfTwelveBitsInSixteenIsRefusedBesideEight) {
  const DataDir dir;
  dir.image("train/a/eight.pgm", 150);
  dir.image("test/a/eight.pgm", 140);
  dir.write("train/b/twelve.pgm", "P2 1 1 65535 2400");
  EXPECT_TRUE(dir.refuses({"eight.pgm", "twelve.pgm", "on the same scale"}));
}

TEST(Grey, InputTakesTheMeanOfTheColoursNormalisation) {
  Model model = model_for("input: [3, 4, 4], data: {mean: [0.25, 0.5, 0.75], std: 0.2}");
  EXPECT_EQ(Model(model).set_input({1, 4, 4}).normalization().mean, std::vector{0.5});
  EXPECT_EQ(Model(model).set({"input=[1,4,4]"}).normalization().mean, std::vector{0.5});
  EXPECT_EQ(model.set({"data.mean=0.1", "input=[1,4,4]"}).normalization().mean, std::vector{0.1});
}

}  // namespace
}  // namespace convolt::test
