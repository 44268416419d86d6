#include "formats/box_labels.hpp"

#include "formats/coco.hpp"
#include "samples.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

std::vector<double> corners_of(const TrueBox& box) { return {box.x0, box.y0, box.x1, box.y1}; }

template <class Parser>
testing::AssertionResult labels_refused(Parser parse, const std::string& bytes,
                                        std::string_view cause) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { parse(bytes); });
}

TEST(Voc, ReadsTheSameObjectHoweverItIsWritten) {
  for (const Sample& sample : voc_samples()) {
    SCOPED_TRACE(sample.name);
    const VocLabels labels = parse_voc(sample.bytes);
    EXPECT_EQ(labels.names, std::vector<std::string>{"Käfer"});
    EXPECT_EQ(corners_of(labels.boxes.at(0)), (std::vector<double>{2, 1, 6, 2.5}));
    EXPECT_FALSE(labels.boxes[0].crowd);
    EXPECT_EQ(std::pair(labels.width, labels.height), std::pair(8, 4));
  }
  EXPECT_TRUE(parse_voc("").boxes.empty());
}

TEST(Voc, NamesWhatIsWrongAndExpandsNoEntity) {
  const std::string object = "<annotation>\n<object><name>a</name><bndbox>";
  EXPECT_TRUE(labels_refused(parse_voc, object + "<xmin>left</xmin>", "line 2 has 'left'"));
  EXPECT_TRUE(labels_refused(parse_voc, object + "</bndbox></object>", "has no <xmin>"));
  EXPECT_TRUE(labels_refused(parse_voc, object, "line 2 isn't XML"));
  EXPECT_TRUE(labels_refused(parse_voc, "<html/>", "starts with <html>"));
  EXPECT_TRUE(labels_refused(
      parse_voc, "<!DOCTYPE a [<!ENTITY b 'c'>]><annotation>&b;</annotation>", "entity"));
  std::string deep = "<annotation>";
  for (int i = 0; i < 40; ++i) deep += "<a>";
  EXPECT_TRUE(labels_refused(parse_voc, deep, "deeper than 32"));
  EXPECT_TRUE(labels_refused(parse_voc, std::string(65 << 20, ' '), "limit of 64 MiB"));
}

TEST(Yolo, ReadsTheSameObjectHoweverItIsWritten) {
  for (const Sample& sample : yolo_samples()) {
    SCOPED_TRACE(sample.name);
    const std::vector<TrueBox> boxes = parse_yolo(sample.bytes);
    ASSERT_EQ(boxes.size(), 1);
    EXPECT_EQ(corners_of(boxes[0]), (std::vector{0.25, 0.25, 0.75, 0.625}));
    EXPECT_EQ(boxes[0].label, 3);
  }
}

TEST(Yolo, NamesTheLineThatIsWrong) {
  const std::string good = "0 .5 .5 .1 .1\r\n";
  EXPECT_TRUE(labels_refused(parse_yolo, good + "0 120 80 30 30", "line 2 has 120"));
  EXPECT_TRUE(labels_refused(parse_yolo, good + "cat .5 .5 .1 .1", "line 2 has 'cat'"));
  EXPECT_TRUE(labels_refused(parse_yolo, good + "0 .5 .5 .1", "line 2 has 4 numbers"));
  EXPECT_TRUE(labels_refused(parse_yolo, good + "0.5 .5 .5 .1 .1", "the class 0.5"));
  EXPECT_TRUE(labels_refused(parse_yolo, good + "0 .5 .5 -.1 .1", "line 2 has -0.1"));
}

TEST(Yolo, ReadsASetsNamesAsAListOrAMap) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(parse_yolo_set("names: [cat, 7, no]").names, (Texts{"cat", "7", "no"}));
  const YoloSet set = parse_yolo_set("train: [a, b]\nval: c\ntest:\nnames: {2: dog, 0: cat}");
  EXPECT_EQ(set.names, (Texts{"cat", "1", "dog"}));
  EXPECT_EQ(set.train, (Texts{"a", "b"}));
  EXPECT_EQ(set.validation, Texts{"c"});
  EXPECT_TRUE(set.test.empty());
  EXPECT_TRUE(labels_refused(parse_yolo_set, "names: [[a]]", "YOLO's format"));
}

TEST(CocoResults, ComeBackAsTheyWereWritten) {
  const std::string text = write_coco_results(
      {{coco_id_for("a\"b"), 90, {1.5, 2, 4, 8}, 0.25}, {coco_id_for("007"), 0, {0, 0, 1, 1}, 1}});
  const std::vector<CocoResult> results = parse_coco_results(text);
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[1].picture, "7");
  EXPECT_EQ(corners_of(results[0].box), (std::vector<double>{1.5, 2, 4, 8}));
  EXPECT_EQ(write_coco_results(results), text);
  EXPECT_TRUE(labels_refused(parse_coco_results, "{}", "list of detections"));
  EXPECT_TRUE(labels_refused(parse_coco_results, "[1]", "other than detections"));
  EXPECT_TRUE(labels_refused(parse_coco_results, std::string(99, '['), "deeper"));
}

}  // namespace
}  // namespace convolt::test
