// Folders and lists as people and competition sites lay them out.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "convolt/files.hpp"
#include "convolt/training.hpp"
#include "data_dir.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

/// Cats are marked from `mark` on, and dogs from ten above that.
void write_pets(const DataDir& dir, const fs::path& folder, int mark, int count = 2) {
  for (int i = 0; i < count; ++i) {
    dir.image(folder / "cat" / fmt::format("{}.png", i), mark + i);
    dir.image(folder / "dog" / fmt::format("{}.png", i), mark + 10 + i);
  }
}

void expect_pet_splits(const Dataset& data) {
  EXPECT_EQ(data.classes, (Names{"cat", "dog"}));
  EXPECT_EQ(marks_of(data.train), (Ints{1, 2, 11, 12}));
  EXPECT_EQ(data.train.labels, (Ints{0, 0, 1, 1}));
  EXPECT_EQ(marks_of(data.test), (Ints{5, 15}));
}

TEST(Layouts, SplitsMayHaveLongerNamesAndFurtherLevels) {
  const std::vector<std::pair<const char*, const char*>> layouts{
      {"train2017", "val2017"},        {"seg_train/seg_train", "seg_test/seg_test"},
      {"Training Set", "Test Set"},    {"trainset", "testset"},
      {"TrainImages", "ValImages"},    {"train", "test1"},
      {"train/images", "test/images"}, {"images/train", "images/val"}};
  for (const auto& [train, test] : layouts) {
    SCOPED_TRACE(train);
    const DataDir dir;
    write_pets(dir, train, 1);
    write_pets(dir, test, 5, 1);
    dir.write("annotations/notes.json", "{}");
    expect_pet_splits(dir.load());
    EXPECT_EQ(marks_of(dir.load({.classes = {"cat", "dog"}, .test_only = true}).test),
              (Ints{5, 15}));
  }
}

TEST(Layouts, ClassesMayMentionASplit) {
  const DataDir dir;
  for (int i = 0; i < 2; ++i) {
    dir.image(fmt::format("bullet_train/{}.png", i), i);
    dir.image(fmt::format("car/{}.png", i), 10 + i);
    dir.image(fmt::format("test_tube/{}.png", i), 20 + i);
  }
  EXPECT_EQ(dir.load().classes, (Names{"bullet_train", "car", "test_tube"}));
}

TEST(Layouts, ATestSplitMayHaveOneClassWithFoldersOfItsOwn) {
  const DataDir dir;
  write_pets(dir, "train", 1);
  dir.image("test/dog/phone/1.png", 5);
  dir.image("test/dog/camera/1.png", 6);
  EXPECT_EQ(dir.load().test.labels, (Ints{1, 1}));
}

TEST(Layouts, WithoutClassesAreRefused) {
  const DataDir splits;
  splits.image("train2017/1.png", 1);
  splits.image("val2017/1.png", 2);
  EXPECT_TRUE(splits.refuses({"'train2017' has no class folders"}));
  const DataDir masks;
  masks.image("images/1.png", 1);
  masks.image("masks/1.png", 2);
  EXPECT_TRUE(masks.refuses({"images and their masks"}, {.task = "classify"}));
}

TEST(Layouts, NothingIsLearntFromOneClassOrOneInput) {
  const Model model = Model::parse("layers: [flatten, linear: {features: classes}]");
  const DataDir dir;
  for (int i = 0; i < 4; ++i) dir.image(fmt::format("one/images/{}.png", i), i);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"only one class, 'images'"},
                         [&] { complete(model, Dataset::load(dir / "one")); }));
  for (const char* name : {"train/a/1.png", "train/a/2.png", "train/b/1.png"})
    dir.image(fs::path("same") / name, 7);
  dir.image("same/test/b/1.png", 8);
  for (const char* path : {"same", "same/train"}) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_data,
                           {"all 3 training examples are identical", "placeholder"},
                           [&] { complete(model, Dataset::load(dir / path)); }));
  }
}

TEST(ClassOrder, IsThatOfNumbersOrOfTheModel) {
  const DataDir dir;
  int mark = 0;
  for (const char* name : {"10", "9", "other", "2.5", "-1"}) {
    for (const char* split : {"train", "test"}) dir.image(fs::path(split) / name / "1.png", ++mark);
  }
  EXPECT_EQ(dir.load().classes, (Names{"-1", "2.5", "9", "10", "other"}));
  const Names order{"other", "9", "-1", "10", "2.5"};
  const Dataset data = dir.load({.class_order = order});
  EXPECT_EQ(data.classes, order);
  EXPECT_EQ(data.train.labels, (Ints{2, 3, 4, 1, 0}));
  EXPECT_EQ(dir.load({.class_order = {"other", "9"}}).classes.front(), "-1");
}

/// Images 1 to 4 for training and 5 and 6 for testing, each marked by its number.
class Competition : public testing::Test {
 protected:
  void write_images(const fs::path& train, const fs::path& test) const {
    for (int i = 1; i <= 6; ++i) dir.image((i <= 4 ? train : test) / fmt::format("{}.png", i), i);
  }

  /// The marks of the examples of each class, whichever split they are in.
  std::map<std::string, std::set<int>> marks_by_class() const {
    const Dataset data = dir.load();
    std::map<std::string, std::set<int>> marks;
    for (const Examples* split : {&data.train, &data.test}) {
      for (int i = 0; i < split->size(); ++i)
        marks[data.classes[split->labels[i]]].insert(marks_of(*split)[i]);
    }
    return marks;
  }

  using Marks = std::map<std::string, std::set<int>>;
  DataDir dir;
};

TEST_F(Competition, ListsHaveBareIdsAndATestListWithoutLabels) {
  write_images("train_images", "test_images");
  dir.write("train.csv", "id,breed\n1,a\n2,a\n3,b\n4,b\n");
  dir.write("sample_submission.csv", "id,breed\n5,a\n6,a\n");
  for (const char* text : {"id\n5\n6\n", "id,breed\n5,\n6,\n", ",id\n0,5\n1,6\n", "id\n7\n8\n"}) {
    dir.write("test.csv", text);
    EXPECT_EQ(marks_by_class(), (Marks{{"a", {1, 2}}, {"b", {3, 4}}})) << text;
    EXPECT_TRUE(has_note(dir.load(), "test.csv: it has no labels"));
  }
}

TEST_F(Competition, LabelsAndRowNumbersArentTakenForIds) {
  write_images("train", "test");
  dir.image("test/1.png", 99);
  for (const char* text :
       {"label,id\n2,1\n2,2\n1,3\n1,4\n", "1,4\n1,3\n2,2\n2,1\n",
        ",image,kind\n1,4,1\n2,3,1\n3,2,2\n4,1,2\n", "1,4.png\n1,3.png\n2,2.png\n2,1.png\n"}) {
    dir.write("trainLabels.csv", text);
    EXPECT_EQ(marks_by_class(), (Marks{{"1", {3, 4}}, {"2", {1, 2}}})) << text;
  }
}

TEST_F(Competition, IdsMayHaveLostTheirLeadingZeros) {
  for (const int id : {1, 2, 30, 100}) dir.image(fmt::format("images/{:03}.png", id), id);
  for (const char* text : {"id,kind\n1,1\n2,1\n30,2\n100,2\n", "id,kind\n100,2\n30,2\n2,1\n1,1\n",
                           "kind,id\n1,1\n1,2\n2,30\n2,100\n", "1,001\n2,030\n1,002\n2,100\n"}) {
    dir.write("train.csv", text);
    EXPECT_EQ(marks_by_class(), (Marks{{"1", {1, 2}}, {"2", {30, 100}}})) << text;
  }
  dir.write("train.csv", "id,kind\n001,a\n2,a\n030,b\n");
  EXPECT_TRUE(dir.refuses({"line 3", "no file '2'"}));
  dir.image("images/02.png", 99);
  dir.write("train.csv", "id,kind\n1,a\n2,a\n30,b\n");
  EXPECT_TRUE(dir.refuses({"line 3", "/02.png", "/002.png"}));
}

TEST_F(Competition, AnIdMustNameOneImageOfItsOwnSplit) {
  write_images("train", "test");
  dir.image("test/1.png", 99);
  dir.write("labels.csv", "id,label\n1,a\n2,a\n5,b\n");
  EXPECT_TRUE(dir.refuses({"line 4", "no file '5'"}));
  dir.image("train/2.jpg", 98);
  EXPECT_TRUE(dir.refuses({"line 3", "2.jpg", "2.png"}));
}

TEST_F(Competition, ARunBesideTheListChangesNothing) {
  write_images("images", "images");
  dir.write("list.csv", "images/1.png,a\nimages/2.png,a\nimages/3.png,b\nimages/4.png,b\n");
  for (const char* run : {"runs/net-1", "mine"}) {
    dir.write(fs::path(run) / "model.yaml", "");
    dir.write(fs::path(run) / "metrics.csv", "");
    EXPECT_EQ(marks_by_class(), (Marks{{"a", {1, 2}}, {"b", {3, 4}}})) << run;
  }
}

TEST_F(Competition, AListThatContradictsTheFoldersIsRefused) {
  write_images("part1", "part2");
  dir.write("list.csv", "1.png,a\n2.png,b\n5.png,a\n6.png,b\n");
  EXPECT_TRUE(dir.refuses({"the folders and list.csv"}));
  EXPECT_EQ(Dataset::load(dir / "list.csv").classes, (Names{"a", "b"}));
}

TEST_F(Competition, NumbersAreOneClassHoweverTheyArePadded) {
  write_images(".", ".");
  dir.write("train.csv", "1.png,01\n2.png,1\n3.png,002\n4.png,002\n");
  dir.write("test.csv", "5.png,001\n6.png,2\n");
  EXPECT_EQ(marks_by_class(), (Marks{{"1", {1, 2, 5}}, {"002", {3, 4, 6}}}));
  dir.write("Classes.TXT", "# from 1\ncat\ndog\n");
  EXPECT_EQ(marks_by_class(), (Marks{{"cat", {1, 2, 5}}, {"dog", {3, 4, 6}}}));
  dir.write("Classes.TXT", "cat\n");
  EXPECT_TRUE(dir.refuses({"from 1 to 2", "1 names"}));
}

TEST(ClassNames, HaveCommentsAndNoLineThatCouldShiftThem) {
  const DataDir dir;
  for (const std::string split : {"train", "test"}) {
    save_npy(dir / (split + "_x.npy"), Tensor::from<float>({1, 2}, {2, 1}));
    save_npy(dir / (split + "_y.npy"), Tensor::from<int>({0, 1}, {2}));
  }
  const auto names_in = [&](const char* text) {
    dir.write("Classes.txt", text);
    return dir.load().classes;
  };
  EXPECT_EQ(names_in("# pets\r\n\r\ncat\r\n## big ones\r\ndog\r\n"), (Names{"cat", "dog"}));
  EXPECT_EQ(names_in("#\n+\n"), (Names{"#", "+"}));
  EXPECT_EQ(names_in("#ff0000\n#0000ff\n"), (Names{"#ff0000", "#0000ff"}));
  EXPECT_EQ(names_in("\"label\"\n\"#1\"\n"), (Names{"label", "#1"}));
  dir.write("Classes.txt", "cat\n#pets\ndog\n");
  EXPECT_TRUE(dir.refuses({"line 2", "a class or a comment"}));
  dir.write("Classes.txt", "name\ncat\ndog\n");
  EXPECT_TRUE(dir.refuses({"line 1", "a class or a heading"}));
}

TEST(Duplicates, StayOnOneSideOfADrawnSplit) {
  const DataDir dir;
  for (int i = 0; i < 90; ++i)
    dir.image(fmt::format("{}/{}.png", i % 30 % 2 == 0 ? "a" : "b", i), i % 30);
  for (int i = 0; i < 30; ++i) dir.image(fmt::format("a/blank{}.png", i), 200);
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const Dataset data = dir.load({.seed = seed});
    const Ints held = marks_of(data.test);
    EXPECT_EQ(held.size(), 12);
    for (const int mark : marks_of(data.train)) EXPECT_EQ(std::ranges::count(held, mark), 0);
    EXPECT_EQ(dir.load({.seed = seed, .memory_budget = 1}).held_out, data.held_out);
  }
}

TEST(SplitFolders, WithinEachClassAreRead) {
  const DataDir dir;
  int mark = 0;
  for (const char* folder : {"cat/train", "dog/train", "cat/Test", "dog/Test"})
    dir.image(std::string(folder) + "/1.pgm", ++mark);
  const Dataset data = dir.load();
  EXPECT_EQ(marks_of(data.train), (Ints{1, 2}));
  EXPECT_EQ(marks_of(data.test), (Ints{3, 4}));
  EXPECT_EQ(data.classes, (Names{"cat", "dog"}));
}

TEST(SplitFolders, IntoNumberedFoldsAreNoClasses) {
  const DataDir dir;
  int mark = 0;
  for (const char* folder : {"fold1/cat", "fold1/dog", "fold2/cat", "fold2/dog"})
    dir.image(std::string(folder) + "/1.pgm", ++mark);
  EXPECT_TRUE(dir.refuses({"'fold1' and 'fold2' look like parts of the data"}));
}

}  // namespace
}  // namespace convolt::test
