#include <sys/stat.h>

#include <algorithm>
#include <numeric>

#include "data_dir.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

/// Cats marked 1 and 2 and a dog marked 3 to train on; a cat, 4, and a dog, 5, to test.
void add_pets(const DataDir& dir, const fs::path& train = "train", const fs::path& test = "test") {
  dir.image(train / "cat/a.png", 1);
  dir.image(train / "cat/b.png", 2);
  dir.image(train / "dog/a.png", 3);
  dir.image(test / "cat/a.png", 4);
  dir.image(test / "dog/a.png", 5);
}

void expect_pets(const Dataset& data) {
  EXPECT_EQ(data.classes, (Names{"cat", "dog"}));
  EXPECT_EQ(marks_of(data.train), (Ints{1, 2, 3}));
  EXPECT_EQ(data.train.labels, (Ints{0, 0, 1}));
  EXPECT_EQ(marks_of(data.test), (Ints{4, 5}));
  EXPECT_EQ(data.test.labels, (Ints{0, 1}));
  EXPECT_EQ(data.validation.size(), 0);
}

TEST(Folders, SplitsGoByManyNames) {
  for (const char* test : {"test", "TEST", "val", "Valid", "validation"}) {
    const DataDir dir;
    add_pets(dir, "Train", test);
    expect_pets(dir.load());
    expect_pets(Dataset::load(dir.path() / ""));
  }
}

TEST(Folders, ValidationStandsBesideTest) {
  const DataDir dir;
  add_pets(dir);
  dir.image("val/dog/a.png", 6);
  const Dataset data = dir.load();
  EXPECT_EQ(marks_of(data.validation), Ints{6});
  EXPECT_EQ(data.validation.labels, Ints{1});
  EXPECT_EQ(marks_of(data.test), (Ints{4, 5}));
  dir.image("valid/dog/a.png", 7);
  EXPECT_TRUE(dir.refuses({"'val' and 'valid' stand for the same split"}));
}

TEST(Folders, ClutterIsCountedInOneLine) {
  const DataDir dir;
  add_pets(dir);
  for (const char* name : {"train/cat/._a.png", "train/.ipynb_checkpoints/a.png",
                           "train/__MACOSX/cat/a.png", "__MACOSX/train/cat/a.png"}) {
    dir.image(name, 9);
  }
  for (const char* name : {"train/cat/Thumbs.db", "test/.DS_Store", "README", "train/doc/a.txt"}) {
    dir.write(name, "words");
  }
  ASSERT_EQ(mkfifo((dir / "train/cat/pipe.png").c_str(), 0600), 0);
  const Dataset data = dir.load();
  expect_pets(data);
  EXPECT_TRUE(has_note(data, "hidden or hold no image (10)"));
}

TEST(Folders, ImagesAreFoundByAnyNameAndAtAnyDepth) {
  const DataDir dir;
  dir.image("train/no/A.JPG", 1);
  dir.image("train/no/b without extension", 2);
  dir.image("train/no/c/d/写真 1.Bmp", 3);
  dir.image("train/猫 1e3/a.dat", 4);
  dir.image("test/猫 1e3/a.png", 5);
  const Dataset data = dir.load();
  EXPECT_EQ(data.classes, (Names{"no", "猫 1e3"}));
  EXPECT_EQ(marks_of(data.train), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(data.test.labels, Ints{1});
}

TEST(Folders, AClassIsTheSameHoweverItsAccentsAreStored) {
  const DataDir dir;
  dir.image("train/cafe\u0301/a.png", 1);
  dir.image("train/tea/a.png", 2);
  dir.image("test/caf\xE9/a.png", 3);
  const Dataset data = dir.load();
  EXPECT_EQ(data.classes, (Names{"caf\u00E9", "tea"}));
  EXPECT_EQ(data.test.labels, Ints{0});
  EXPECT_EQ(dir.load({.classes = {"tea", "cafe\u0301"}}).test.labels, Ints{1});
}

TEST(Folders, LinksAreFollowedButNeverInCircles) {
  const DataDir dir;
  const DataDir elsewhere;
  add_pets(dir);
  fs::rename(dir / "train/dog", elsewhere / "dogs");
  fs::create_symlink(elsewhere / "dogs", dir / "train/dog");
  fs::rename(dir / "train/cat/b.png", elsewhere / "b");
  fs::create_symlink(elsewhere / "b", dir / "train/cat/b.png");
  fs::create_symlink(".", dir / "train/cat/here");
  fs::create_symlink("..", dir / "train/cat/up");
  fs::create_symlink("../dog", dir / "train/cat/others");
  fs::create_symlink("..", dir / "train/root");
  fs::create_symlink("self", dir / "train/cat/self");
  expect_pets(dir.load());
}

TEST(Folders, AClassOnlyInTheTestSplitIsAnError) {
  const DataDir dir;
  add_pets(dir);
  dir.image("test/Cats/a.png", 6);
  EXPECT_TRUE(dir.refuses({"'Cats'", "test/Cats/a.png", "did you mean 'cat'"}));
}

TEST(Folders, UnreadableImagesAreNamedOrSkipped) {
  const DataDir dir;
  add_pets(dir);
  dir.write("train/cat/0.jpg", "");
  dir.write("train/cat/aa.webp", "RIFF1234WEBP");
  fs::create_symlink("gone", dir / "test/cat/b.png");
  EXPECT_TRUE(dir.refuses({"3 of 8", "0.jpg: the file is empty", "aa.webp", "WebP", "b.png"}));
  const Dataset data = dir.load({.skip_unreadable = true});
  expect_pets(data);
  EXPECT_TRUE(has_note(data, "skipped 3 of 8"));
  dir.write("val/cat/a.png", "");
  EXPECT_TRUE(dir.refuses({"no image of one of the splits"}, {.skip_unreadable = true}));
}

TEST(Folders, ASeededTenthIsHeldOut) {
  const DataDir dir;
  for (int i = 0; i < 50; ++i) {
    dir.image((i % 2 == 0 ? "ship/" : "train/") + std::to_string(i) + ".png", i);
  }
  const Dataset data = dir.load();
  EXPECT_EQ(data.classes, (Names{"ship", "train"}));
  EXPECT_TRUE(has_note(data, "5 of 50"));
  Ints marks;
  for (const Examples* part : {&data.train, &data.test}) {
    const Ints own = marks_of(*part);
    for (std::size_t i = 0; i < own.size(); ++i) EXPECT_EQ(part->labels[i], own[i] % 2);
    marks.insert(marks.end(), own.begin(), own.end());
  }
  Ints all(50);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_TRUE(std::is_permutation(marks.begin(), marks.end(), all.begin(), all.end()));
  EXPECT_EQ(marks_of(dir.load({.test_only = true}).test), marks_of(data.test));
  EXPECT_NE(marks_of(dir.load({.seed = 1}).test), marks_of(data.test));

  // Scoring a run must not start to count its training images once a file has gone.
  const int gone = marks_of(data.train)[0];
  ASSERT_TRUE(std::filesystem::remove(dir / ("ship/" + std::to_string(gone) + ".png")));
  dir.write("ship/notes.txt", "P1 is the first ship");
  EXPECT_EQ(marks_of(dir.load({.test_only = true}).test), marks_of(data.test));
}

TEST(Folders, ScoringUsesTheModelsClassesAndReadsOneSplit) {
  const DataDir dir;
  add_pets(dir);
  dir.write("train/emu/broken.png", "");
  const DataOptions options{.classes = {"dog", "bird", "cat"}, .test_only = true};
  for (const Dataset& data : {dir.load(options), Dataset::load(dir / "test/", options)}) {
    EXPECT_EQ(data.train.size(), 0);
    EXPECT_EQ(marks_of(data.test), (Ints{4, 5}));
    EXPECT_EQ(data.test.labels, (Ints{2, 0}));
  }
}

TEST(Folders, AnUnpackedArchivesOwnFolderIsEntered) {
  const DataDir dir;
  add_pets(dir, "pets/train", "pets/test");
  expect_pets(dir.load());
}

TEST(Folders, UnlabelledImagesAreNoted) {
  const DataDir dir;
  add_pets(dir, "train", "val");
  dir.image("test/1.png", 9);
  const Dataset data = dir.load();
  expect_pets(data);
  EXPECT_TRUE(has_note(data, "outside the class folders (1): test/1.png"));
}

TEST(Folders, WhatIsNoDataSetGetsAdvice) {
  const DataDir dir;
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"gone", "No such file"},
                         [&] { Dataset::load(dir / "gone"); }));
  EXPECT_TRUE(dir.refuses({dir.path().native(), "found no data"}));
  dir.image("a.png", 1);
  EXPECT_TRUE(dir.refuses({"no classes"}));
}

}  // namespace
}  // namespace convolt::test
