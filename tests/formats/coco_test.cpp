#include "formats/coco.hpp"

#include "samples.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

std::string painted(const Coco::Outline& outline) {
  std::vector<std::uint32_t> image(6 * 4, '.');
  paint(outline, '#', 6, 4, image.data());
  return {image.begin(), image.end()};
}

TEST(Coco, ReadsTheSameObjectHoweverItIsWritten) {
  for (const Sample& sample : coco_samples()) {
    SCOPED_TRACE(sample.name);
    const Coco coco = parse_coco(sample.bytes);
    ASSERT_EQ(coco.pictures.size(), 1);
    EXPECT_EQ(coco.pictures[0].file, "a.png");
    const Coco::Object& object = coco.pictures[0].objects.at(0);
    EXPECT_EQ(object.category, 1);
    EXPECT_EQ(coco.categories.at(1).name, "cat");
    EXPECT_EQ(painted(object.outline),
              "......"
              ".###.."
              ".###.."
              "......");
  }
}

TEST(Coco, PaintsOnlyWhatLiesInTheImage) {
  EXPECT_EQ(painted({.polygons = {{-50, -50, 2, -50, 2, 90, -50, 90}}}),
            "##...."
            "##...."
            "##...."
            "##....");
}

TEST(Coco, NamesWhatIsWrong) {
  const auto refused = [](std::string_view old, std::string_view changed, std::string_view cause) {
    std::string text = coco_samples()[0].bytes;
    text.replace(text.find(old), old.size(), changed);
    return fails_with(ErrorCode::invalid_data, {cause}, [&] { parse_coco(text); });
  };
  EXPECT_TRUE(refused("\"image_id\": 7", "\"image_id\": 8", "the image 8, which isn't listed"));
  EXPECT_TRUE(refused("\"category_id\": 9", "\"category_id\": 1", "the category 1"));
  EXPECT_TRUE(refused("\"id\": 2", "\"id\": 9", "two categories have the id 9"));
  EXPECT_TRUE(refused("1, 3]]", "1]]", "odd count"));
  EXPECT_TRUE(refused("\"width\": 6", "\"width\": 1e30", "too large"));
  EXPECT_TRUE(refused("\n\"images\"", "\"photos\"", "no list of 'images'"));
  EXPECT_TRUE(refused("file_name", "name", "isn't in COCO's format"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"cover 5 pixels, but its image has 6x4"}, [] {
    painted({.runs = {2, 3}});
  }));
}

}  // namespace
}  // namespace convolt::test
