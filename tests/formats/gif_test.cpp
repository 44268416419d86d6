#ifdef CONVOLT_GIF
#include <gif_lib.h>
#endif

#include "image_checks.hpp"

namespace convolt::test {
namespace {

#ifdef CONVOLT_GIF

struct GifFrame {
  PixelRect region{0, 0, 3, 2};
  std::vector<GifPixelType> indices{0, 1, 2, 3, 2, 1};  ///< In the order of the file.
  int transparent = NO_TRANSPARENT_COLOR;
  bool interlaced = false;
  std::vector<GifColorType> palette;  ///< In place of the file's.
};

std::string gif_file(int width, int height, const std::vector<GifFrame>& frames) {
  std::string file;
  GifFileType* gif = EGifOpen(
      &file,
      [](GifFileType* self, const GifByteType* bytes, int count) {
        static_cast<std::string*>(self->UserData)->append(bytes, bytes + count);
        return count;
      },
      nullptr);
  GifColorType colours[]{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {10, 11, 12}};
  const ColorMapObject global{.ColorCount = 4, .BitsPerPixel = 2, .Colors = colours};
  EGifSetGifVersion(gif, true);
  EGifPutScreenDesc(gif, width, height, 8, 0, &global);
  EGifPutComment(gif, "a comment");
  for (GifFrame frame : frames) {
    const GraphicsControlBlock control{.TransparentColor = frame.transparent};
    GifByteType block[4];
    EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, EGifGCBToExtension(&control, block), block);
    const int count = static_cast<int>(frame.palette.size());
    const ColorMapObject local{count, GifBitSize(count), false, frame.palette.data()};
    const PixelRect& at = frame.region;
    EGifPutImageDesc(gif, at.left, at.top, at.width, at.height, frame.interlaced,
                     count > 0 ? &local : nullptr);
    EGifPutLine(gif, frame.indices.data(), std::ssize(frame.indices));
  }
  EGifCloseFile(gif, nullptr);
  return file;
}

TEST(Gif, GivesTheFirstFrame) {
  const Pixels colours{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 7, 8, 9, 4, 5, 6};
  expect_decoded({"still", gif_file(3, 2, {{}}), {3, 2, 3}, colours});
  expect_decoded(
      {"animated", gif_file(3, 2, {{}, {.indices = {3, 3, 3, 3, 3, 3}}}), {3, 2, 3}, colours});
  expect_decoded({"no screen", gif_file(0, 0, {{}}), {3, 2, 3}, colours});
}

TEST(Gif, KeepsTransparency) {
  const GifFrame keyed{.region = {0, 0, 2, 1}, .indices = {0, 1}, .transparent = 1};
  expect_decoded({"keyed", gif_file(2, 1, {keyed}), {2, 1, 4}, {1, 2, 3, 255, 4, 5, 6, 0}});
  const GifFrame small{.region = {1, 1, 1, 1}, .indices = {1}, .palette = {{0, 0, 0}, {9, 9, 9}}};
  expect_decoded({"small", gif_file(2, 2, {small}), {2, 2, 2}, {0, 0, 0, 0, 0, 0, 9, 255}});
}

TEST(Gif, PutsInterlacedRowsInOrder) {
  GifFrame frame{
      .region = {0, 0, 1, 9}, .indices = {0, 8, 4, 2, 6, 1, 3, 5, 7}, .interlaced = true};
  for (GifByteType grey = 0; grey < 16; ++grey) frame.palette.push_back({grey, grey, grey});
  expect_decoded({"interlaced", gif_file(1, 9, {frame}), {1, 9, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8}});
}

TEST(Gif, NamesWhatIsWrong) {
  EXPECT_TRUE(refused(gif_file(3, 2, {}), "holds no image"));
  EXPECT_TRUE(refused(gif_file(65'535, 65'535, {{}}), "limit is 250 million"));
  const std::string file = gif_file(3, 2, {{}});
  EXPECT_TRUE(refused(file.substr(0, file.size() - 5), "cut short"));
  std::string two_colours = file;
  two_colours[10] ^= 1;
  two_colours.erase(19, 6);
  EXPECT_TRUE(refused(two_colours, "colour 2 of a palette of 2"));
}

TEST(Gif, HandlesDamage) { expect_damage_is_handled(gif_file(4, 3, {{.transparent = 2}})); }

#else

TEST(Gif, NamesTheLibraryThatTheBuildLacks) {
  EXPECT_TRUE(refused("GIF89a", "giflib"));
  EXPECT_TRUE(refused("GIF87a", "libgif-dev"));
}

TEST(Gif, Decodes) { GTEST_SKIP() << "this build lacks the library"; }

#endif

}  // namespace
}  // namespace convolt::test
