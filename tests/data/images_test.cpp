#include "convolt/files.hpp"
#include "convolt/image.hpp"
#include "data_dir.hpp"

namespace convolt::test {
namespace {

using Paths = std::vector<std::filesystem::path>;

TEST(Images, ColourBecomesGreyAndGreyIsRepeated) {
  const DataDir dir;
  const auto colour = dir.write("colour", "P3 3 1 255  255 0 0  0 255 0  0 0 255");
  EXPECT_EQ(values_of(load_image(colour, {1, 1, 3}, 0)), (Ints{76, 150, 29}));
  EXPECT_EQ(values_of(load_image(dir.image("grey", 7), {3, 2, 1}, 0)), Ints(6, 7));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"5 channels"}, [&] {
    load_image(colour, {5, 1, 3}, 0);
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"not 9"}, [&] { load_image(colour, {9}, 0); }));
}

TEST(Images, OneInColourMakesTheBatchSo) {
  const DataDir dir;
  const Tensor batch = load_images({dir.image("a", 7), dir.write("b", "P3 1 1 255 1 2 3")});
  EXPECT_EQ(batch.shape(), (Shape{2, 3, 1, 1}));
  EXPECT_EQ(values_of(batch), (Ints{7, 7, 7, 1, 2, 3}));
}

TEST(Images, MixedSizesNeedAnInput) {
  const DataDir dir;
  const Paths files{dir.image("small", 7), dir.write("wide", "P2 2 1 255 10 20")};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"wide: this image is 2x1", "small is 1x1"},
                         [&] { load_images(files); }));
  EXPECT_EQ(values_of(load_images(files, {1, 1, 1}, 0)), (Ints{7, 15}));
}

TEST(Images, FilesDataSetsAndArraysAreConvertedAlike) {
  const DataDir dir;
  const std::string pixels = "Any eighteen bytes";
  const auto file = dir.write("train/a/1.ppm", "P6 3 2 255 " + pixels);
  dir.image("test/a/1.pgm", 0);
  for (const Shape& input : {Shape{3, 5, 2}, Shape{1, 4, 4}}) {
    const Ints expected = values_of(load_image(file, input, 0));
    EXPECT_EQ(values_of(dir.load({.input = input}).train.inputs), expected);
    EXPECT_EQ(values_of(to_batch(Tensor::view(pixels.data(), {1, 2, 3, 3}, DType::u8), input, 0)),
              expected);
  }
}

TEST(Images, TheFirstUnreadableOneIsNamed) {
  const DataDir dir;
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"b.png: the file is empty"}, [&] {
    load_images({dir.image("a.png", 1), dir.write("b.png", ""), dir / "c.png"});
  }));
}

TEST(Images, AreFoundInOrder) {
  const DataDir dir;
  const Paths images{dir.image("a/z.png", 1), dir.image("b.JPG", 2), dir.image("c/d/e", 3)};
  dir.image(".hidden/a.png", 4);
  dir.write("notes.txt", "words");
  EXPECT_EQ(find_images(dir.path()), images);
}

TEST(Normalization, IsMeasuredForEachChannel) {
  const Tensor images = Tensor::from<std::uint8_t>({0, 0, 51, 51, 255, 255, 51, 51}, {2, 2, 1, 2});
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    const Normalization measured = measure_normalization(images.to(DType::u8, layout));
    EXPECT_EQ(measured.mean, (std::vector{0.5, 0.2}));
    EXPECT_EQ(measured.std, (std::vector{0.5, 1.0}));
  }
}

}  // namespace
}  // namespace convolt::test
