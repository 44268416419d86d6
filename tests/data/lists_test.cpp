#include "data_dir.hpp"

namespace convolt::test {
namespace {

class Lists : public testing::Test {
 protected:
  Lists() {
    for (int i = 1; i <= 4; ++i) dir.image("img/" + std::to_string(i) + ".png", i);
    dir.write("Test.CSV", "img/4.png,cat\n");
  }

  DataDir dir;
};

TEST_F(Lists, PathsStartFromTheList) {
  dir.write("train.csv", "path,label\nimg\\3.png,dog\n./img/1.png,cat\n" +
                             (dir / "img/2.png").native() + ",dog\n");
  const Dataset data = dir.load();
  EXPECT_EQ(data.classes, (Names{"cat", "dog"}));
  EXPECT_EQ(marks_of(data.train), (Ints{3, 1, 2}));
  EXPECT_EQ(data.train.labels, (Ints{1, 0, 1}));
  EXPECT_EQ(marks_of(data.test), Ints{4});
}

TEST_F(Lists, AFileIsFoundHoweverItsAccentsAreStored) {
  dir.image("e\u0301/\u00FC.png", 7);
  dir.write("train.csv", "\u00E9/u\u0308.png,cat\n");
  EXPECT_EQ(marks_of(dir.load().train), Ints{7});
}

TEST_F(Lists, OneFileIsSplitAndItsNumbersSortAsNumbers) {
  const auto list = dir.write("all.csv", "img/1.png,10\nimg/2.png,2\nimg/3.png,2.0\n");
  const Dataset data = Dataset::load(list);
  EXPECT_EQ(data.classes, (Names{"2", "10"}));
  EXPECT_EQ(data.train.labels, (Ints{1, 0}));
  EXPECT_EQ(data.test.labels, Ints{0});
}

TEST_F(Lists, TestRowsWithoutAnyLabelAreLeftOut) {
  const std::string rows = "path,label,split\nimg/1.png,a,train\nimg/3.png,b,train\n";
  for (const std::string& text :
       {rows + "img/2.png,,test\nimg/4.png,b,val",
        std::string("path,y,split\nimg/1.png,0.5,train\nimg/2.png,,test\nimg/3.png,0.7,train\n"
                    "img/4.png,0.1,val")}) {
    const Dataset data = Dataset::load(dir.write("all.csv", text));
    EXPECT_EQ(marks_of(data.train), (Ints{1, 3}));
    EXPECT_EQ(marks_of(data.test), Ints{4});
    EXPECT_TRUE(has_note(data, "test rows have no labels"));
  }
  dir.write("train.csv", rows + "img/2.png,,test\nimg/4.png,b,test");
  EXPECT_TRUE(dir.refuses({"line 4", "no label"}));
}

TEST_F(Lists, AColumnGivesTheSplits) {
  for (const char* text :
       {"path,label,split\nimg/1.png,a,train\nimg/2.png,a,test\nimg/3.png,b,Train\nimg/4.png,b,val",
        "path,label,source,split\nimg/1.png,a,train,train\nimg/2.png,a,train,test\nimg/"
        "3.png,b,train,train\nimg/4.png,b,train,val",
        "img/1.png,train,a\nimg/2.png,testing,a\nimg/3.png,train,b\nimg/4.png,valid,b"}) {
    const Dataset data = Dataset::load(dir.write("all.csv", text));
    EXPECT_EQ(data.classes, (Names{"a", "b"}));
    EXPECT_EQ(marks_of(data.train), (Ints{1, 3}));
    EXPECT_EQ(marks_of(data.validation), Ints{4});
    EXPECT_EQ(marks_of(data.test), Ints{2});
    EXPECT_TRUE(has_note(data, "2 train, 1 val and 1 test"));
  }
  dir.write("train.csv",
            "path,y,is_valid\nimg/1.png,cat,False\nimg/2.png,cat,True\nimg/3.png,dog,no");
  dir.write("Test.CSV", "path,y,subset\nimg/4.png,cat,public");
  EXPECT_EQ(marks_of(dir.load().validation), Ints{2});
  for (const char* text : {"path,y,is_train\nimg/1.png,0.5,1\nimg/2.png,0.7,0",
                           "path,y,Is Test\nimg/1.png,0.5,0\nimg/2.png,0.7,1",
                           "path,y,train,test\nimg/1.png,0.5,1,0\nimg/2.png,0.7,0,1"}) {
    const Dataset data = Dataset::load(dir.write("all.csv", text));
    EXPECT_EQ(data.classes, Names{"y"});
    EXPECT_EQ(marks_of(data.test), Ints{2});
  }
  const auto vehicles =
      dir.write("all.csv", "path,car,train\nimg/1.png,1,1\nimg/2.png,0,1\nimg/3.png,1,0");
  EXPECT_EQ(Dataset::load(vehicles).classes, (Names{"car", "train"}));
  dir.write("train.csv", "path,label,split\nimg/1.png,cat,0\nimg/2.png,dog,1");
  EXPECT_TRUE(dir.refuses({"line 2", "write train, val or test"}));
  dir.write("train.csv", "path,label,test\nimg/1.png,train,big\nimg/2.png,cat,small");
  EXPECT_EQ(dir.load().classes, (Names{"cat", "train"}));
}

TEST_F(Lists, WhatCouldBeSeveralLabelsNeedsATask) {
  for (const std::string both : {"cat;bird", "cat|bird", "cat dog", "\"['cat', 'bird']\""}) {
    dir.write("train.csv", "path,label\nimg/1.png,cat\nimg/2.png,dog\nimg/3.png," + both);
    EXPECT_TRUE(dir.refuses({"line 4", "--task multilabel"})) << both;
    EXPECT_EQ(dir.load({.task = "classify"}).classes.size(), 3);
    EXPECT_EQ(dir.load({.task = "multilabel"}).task, "multilabel");
  }
  dir.write("train.csv", "path,label\nimg/1.png,cat\nimg/2.png,wild cat");
  EXPECT_EQ(dir.load().classes, (Names{"cat", "wild cat"}));
  dir.write("train.csv", "path,tags\nimg/1.png,cat\nimg/2.png,wild cat");
  EXPECT_TRUE(dir.refuses({"line 3", "--task multilabel"}));
}

TEST_F(Lists, RowsForTheTagsOfOneImageAreMerged) {
  dir.write("train.csv", "path,tags\nimg/1.png,cat\nimg/2.png,dog\nimg/1.png,dog");
  EXPECT_TRUE(dir.refuses({"lines 2 and 4", "--task multilabel"}));
  const Dataset data = dir.load({.task = "multilabel"});
  EXPECT_EQ(marks_of(data.train), (Ints{1, 2}));
  EXPECT_EQ(values_of(data.train.targets), (Ints{1, 1, 0, 1}));
  dir.write("train.csv", "path,tags\nimg/1.png,cat\nimg/2.png,Cat");
  EXPECT_TRUE(dir.refuses({"two spellings"}, {.task = "multilabel"}));
}

TEST_F(Lists, AmountsAreNoClassesUnlessTheTaskSaysSo) {
  dir.write("train.csv", "img/1.png,10%\nimg/2.png,15 %");
  EXPECT_TRUE(dir.refuses({"numbers with a '%'"}));
  const auto prices = dir.write("all.csv", "img/1.png,$1.50\nimg/2.png,$2\nimg/3.png,$2");
  EXPECT_THROW(Dataset::load(prices), Error);
  EXPECT_EQ(Dataset::load(prices, {.task = "classify"}).classes.size(), 2);
}

TEST_F(Lists, AMissingImageIsNamedWithItsLine) {
  dir.write("train.csv", "img/1.png,cat\n\nimg/9.png,dog\nimg/2.png,dog\n");
  EXPECT_TRUE(dir.refuses({"train.csv: line 3", "img/9.png"}));
  EXPECT_EQ(marks_of(dir.load({.skip_unreadable = true}).train), (Ints{1, 2}));
}

TEST_F(Lists, ALikelySlipInALabelIsRefusedUnlessTheModelListsIt) {
  for (const std::string slip : {"Cat", "cat.", "ｃａｔ"}) {
    dir.write("train.csv", "img/1.png,cat\nimg/2.png,cat\nimg/3.png," + slip);
    EXPECT_TRUE(dir.refuses({"one class in two spellings", slip}));
    DataOptions options;
    options.class_order = {"cat", slip};
    EXPECT_TRUE(has_note(dir.load(options), "single training example: " + slip));
  }
}

TEST_F(Lists, NumbersThatCouldCountFromZeroOrOneAreRefused) {
  dir.write("classes.txt", "ant\nbee\ncat\n");
  dir.write("Test.CSV", "img/4.png,1\n");
  dir.write("train.csv", "img/1.png,1\nimg/2.png,2\n");
  EXPECT_TRUE(dir.refuses({"could count from 0 or from 1"}));
  dir.write("train.csv", "img/1.png,1\nimg/2.png,3\n");
  EXPECT_EQ(dir.load().train.labels, (Ints{0, 2}));
}

TEST_F(Lists, AListBesideClassFoldersIsNoted) {
  dir.image("other/5.png", 5);
  std::filesystem::rename(dir / "Test.CSV", dir / "labels.csv");
  EXPECT_TRUE(has_note(dir.load(), "to use a list, give its own path (1): labels.csv"));
}

TEST_F(Lists, AGuessAtTheCodePageIsNoted) {
  dir.write("train.csv",
            "img/1.png,cat\nimg/2.png,caf\u00E9\nimg/3.png,cat\nimg/4.png,caf\u00E9\n");
  EXPECT_EQ(dir.load().notes, Names{});
  dir.write("train.csv", "img/1.png,cat\nimg/2.png,caf\xE9\nimg/3.png,cat\nimg/4.png,caf\xE9\n");
  EXPECT_EQ(dir.load().notes,
            Names{"train.csv: read as Windows-1252; if names look wrong, save it as UTF-8"});
}

}  // namespace
}  // namespace convolt::test
