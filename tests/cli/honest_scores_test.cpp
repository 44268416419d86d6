// A score counts no training example as held out, and is never one of mismatched classes or scales.

#include <fmt/core.h>

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"
#include "convolt/model.hpp"
#include "formats/file.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class HonestScores : public Sandbox {
 protected:
  HonestScores() {
    write_images("all/blue", 20, 0, 200);
    write_images("all/red", 20, 200, 0);
  }

  json train_on(const std::string& model, const std::string& data, const std::string& out,
                Words more = {}) const {
    more.insert(more.begin(), {"train", model, "--data", data, "--out", out, "--json"});
    return convolt(more).json();
  }

  Outcome eval(const std::string& model, const std::string& data, Words more = {}) const {
    more.insert(more.begin(), {"eval", model, "--data", data, "--json", "--show=100"});
    return convolt(more);
  }

  /// The bytes of the files that were scored.
  std::set<std::string> scored(const Outcome& outcome) const {
    std::set<std::string> contents;
    const json result = outcome.json();
    for (const json& sample : result.at("samples")) {
      contents.insert(read_file(dir / sample.at("file").get<std::string>()));
    }
    return contents;
  }

  void rename_all() const {
    for (const std::string name : {"blue", "red"}) {
      for (int i = 0; i < 20; ++i) {
        fs::rename(dir / "all" / name / fmt::format("{}.bmp", i),
                   dir / "all" / name / fmt::format("x{}.bmp", 20 - i));
      }
    }
  }
};

TEST_F(HonestScores, AreOfTheSameTenthAfterFilesAreRenamed) {
  EXPECT_EQ(train_on("net.yaml", "all", "a").at("test_overlap"), 0);
  const std::set<std::string> tenth = scored(eval("a", "all"));
  ASSERT_EQ(tenth.size(), 4);
  fs::copy_file(dir / "a/best.safetensors", dir / "copy.safetensors");
  const Outcome copied = eval("net.yaml", "all", {"--weights=copy.safetensors", "--seed=5"});
  EXPECT_EQ(scored(copied), tenth);
  EXPECT_TRUE(copied.json().at("test_overlap").is_null());
  ASSERT_EQ(convolt({"export", "a", "--onnx", "a.onnx"}).status, 0);
  EXPECT_EQ(scored(eval("a.onnx", "all", {"--seed=5"})), tenth);

  rename_all();
  EXPECT_EQ(scored(eval("a", "all", {"--seed=5"})), tenth);
  EXPECT_EQ(scored(eval("net.yaml", "all", {"--weights=a/best.safetensors", "--memory=100b"})),
            tenth);
  EXPECT_TRUE(failed(eval("net.yaml", "all", {"--weights=copy.safetensors"}), 2, "no way to tell"));
  EXPECT_TRUE(failed(eval("a.onnx", "all"), 2, "no way to tell"));
  fs::rename(dir / "all/red", dir / "all/rot");
  fs::rename(dir / "all/blue", dir / "all/blau");
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data=all", "--weights=copy.safetensors"}), 2,
                     "no way to tell"));
}

TEST_F(HonestScores, AreOfAllOfAFreshFolder) {
  train_on("net.yaml", "all", "a");
  write_images("fresh/blue", 7, 30, 220);
  EXPECT_EQ(eval("a", "fresh").json().at("test_examples"), 7);
  fs::copy(dir / "all/red", dir / "fresh/red");
  const json mixed = eval("a", "fresh").json();
  EXPECT_LE(mixed.at("test_examples"), 7 + 4);
  EXPECT_EQ(mixed.at("test_overlap"), 0);
  train_on("net.yaml", "data", "b");
  EXPECT_TRUE(failed(eval("b", "data/train"), 2, "trained on all 12"));
}

TEST_F(HonestScores, CountWhatEarlierRunsTrainedOn) {
  train_on("net.yaml", "all", "a");
  const std::set<std::string> tenth = scored(eval("a", "all"));
  rename_all();
  EXPECT_EQ(train_on("a", "all", "b", {"--seed=3", "--steps=2"}).at("test_overlap"), 0);
  fs::remove_all(dir / "a");
  EXPECT_EQ(train_on("b", "all", "b", {"--resume"}).at("ending"), "finished");
  EXPECT_EQ(scored(eval("b", "all")), tenth);

  write_images("other/blue", 10, 30, 220);
  write_images("other/red", 10, 220, 30);
  EXPECT_EQ(train_on("net.yaml", "other", "c", {"--weights=b", "--fresh-head"}).at("test_examples"),
            2);
  EXPECT_EQ(scored(eval("c", "all")), tenth);
}

TEST_F(HonestScores, DontVouchForWeightsThatHaveLeftTheirRun) {
  train_on("net.yaml", "all", "a", {"--seed=5"});
  fs::copy(dir / "a/weights.safetensors", dir / "w.safetensors");
  fs::remove(dir / "all/red/0.bmp");
  fs::remove(dir / "all/red/1.bmp");
  fs::remove(dir / "all/red/2.bmp");
  const Words again{"train", "net.yaml", "--data=all", "--weights=w.safetensors", "--fresh-head"};
  EXPECT_TRUE(failed(convolt(again), 2, "no way to tell"));
  fs::rename(dir / "all/red", dir / "all/Red");
  fs::rename(dir / "all/blue", dir / "all/Blue");
  write_images("all/green", 10, 90, 90);
  EXPECT_TRUE(failed(convolt(again), 2, "no way to tell"));

  write_images("other/dark", 10, 10, 30);
  write_images("other/light", 10, 220, 230);
  const json other = train_on("net.yaml", "other", "b", {"--weights=w.safetensors"});
  EXPECT_TRUE(other.at("test_overlap").is_null());
  EXPECT_EQ(eval("b", "other").json().at("test_examples"), 2);
  fs::copy(dir / "b/weights.safetensors", dir / "b.safetensors");
  for (const std::string weights : {"b", "b.safetensors"}) {
    train_on("net.yaml", "other", "after-" + weights, {"--weights", weights, "--seed=3"});
    EXPECT_EQ(scored(eval("after-" + weights, "other")), scored(eval("b", "other")));
  }
  fs::copy(dir / "all/Blue/0.bmp", dir / "other/dark/theirs.bmp");
  EXPECT_TRUE(failed(eval("b", "other"), 2, "no way to tell"));
  EXPECT_TRUE(failed(convolt({"train", "b", "--data=other"}), 2, "no way to tell"));
}

TEST_F(HonestScores, DontTakeAnEarlierRunsTenthForTheLastOnes) {
  train_on("net.yaml", "all", "a");
  write_images("more/blue", 20, 30, 220);
  write_images("more/red", 20, 220, 30);
  for (const std::string name : {"blue", "red"})
    fs::copy(dir / "all" / name, dir / "more" / name / "all");
  train_on("a", "more", "b", {"--seed=5"});
  fs::copy(dir / "b/weights.safetensors", dir / "b.safetensors");
  for (const char* command : {"train", "eval"}) {
    EXPECT_TRUE(failed(convolt({command, "net.yaml", "--data=all", "--weights=b.safetensors"}), 2,
                       "no way to tell"));
  }
}

TEST_F(HonestScores, NoticeAnotherOrderInAnotherLetterCase) {
  train_on("net.yaml", "all", "a");
  dir.write("names.txt", "Red\nBlue\n");
  EXPECT_TRUE(failed(convolt({"predict", "a", "all", "--classes=names.txt"}), 2, "their order is"));
}

TEST_F(HonestScores, StandBesideTheCountOfRepeatedTrainingExamples) {
  fs::copy_file(dir / "data/train/red/0.bmp", dir / "data/test/red/again.bmp");
  const Outcome trained = convolt({"train", "net.yaml", "--data", "data", "--out", "a"});
  EXPECT_NE(trained.out.find("(1 of the 4 test examples were also trained on)"), std::string::npos);
  EXPECT_NE(trained.err.find("2 classes: blue, red"), std::string::npos);
  EXPECT_EQ(json::parse(read_file(dir / "a/result.json")).at("test_overlap"), 1);
  EXPECT_EQ(eval("a", "data").json().at("test_overlap"), 1);
  EXPECT_NE(convolt({"eval", "a", "--data", "data"}).out.find("(1 of the 4"), std::string::npos);
}

TEST_F(HonestScores, KeepTheModelsOrderOfClasses) {
  const json result = train({"--out=a", "--set=classes=[red, blue]"});
  EXPECT_EQ(result.at("classes"), json({"red", "blue"}));
  fs::copy_file(dir / "a/best.safetensors", dir / "w.safetensors");
  dir.write("sorted.yaml", read_file(dir / "net.yaml") + "classes: [blue, red]");
  for (const char* model : {"net.yaml", "sorted.yaml"}) {
    EXPECT_TRUE(convolt({"predict", model, "--weights=w.safetensors", "data/test/red/0.bmp"})
                    .out.starts_with("data/test/red/0.bmp: red ("));
    EXPECT_EQ(eval(model, "data", {"--weights=w.safetensors"}).json().at("test_loss"),
              result.at("test_loss"));
  }
  EXPECT_EQ(train_on("sorted.yaml", "data", "b", {"--weights=w.safetensors", "--steps=0"})
                .at("test_loss"),
            result.at("test_loss"));
  dir.write("names.txt", "blue\nred\n");
  EXPECT_TRUE(failed(eval("a", "data", {"--classes=names.txt"}), 2, "their order is red, blue"));
  EXPECT_TRUE(failed(convolt({"export", "a", "--onnx=a.onnx", "--set=classes=[blue, red]"}), 2,
                     "their order is red, blue"));

  fs::rename(dir / "all/red", dir / "all/amber");
  EXPECT_NE(convolt({"train", "a", "--data=all"}).err.find("from random weights: 3"),
            std::string::npos);
}

TEST_F(HonestScores, TakeNumberedFoldersForTheOutputsOfThatNumber) {
  dir.write("pick.yaml", "{input: [1, 1, 12], classes: 12, layers: [flatten]}");
  for (int label = 0; label < 12; ++label) {
    std::string pixels(12, 0);
    pixels[label] = 100;
    dir.write(fmt::format("test/{}/1.pgm", label), "P5 12 1 255\n" + pixels);
  }
  EXPECT_EQ(eval("pick.yaml", "test").json().at("test_accuracy"), 1);
  fs::remove_all(dir / "test/3");
  EXPECT_EQ(eval("pick.yaml", "test").json().at("test_accuracy"), 1);
  fs::rename(dir / "test/4", dir / "test/four");
  EXPECT_TRUE(failed(eval("pick.yaml", "test"), 2, "which one 'four' is"));
}

class Scales : public HonestScores {
 protected:
  /// The same 40 noisy images in both splits, as (pixel - `mean`) / `scale`; as pixels for a scale
  /// of 0.
  void write_arrays(const std::string& folder, float mean, float scale,
                    const Words& splits = {"train", "test"}) const {
    std::mt19937 random(1);
    Tensor values({40, 3, 4, 4});
    std::vector<int> labels(40);
    for (int i = 0; i < values.size(); ++i) {
      const auto pixel = static_cast<float>(random() % 200 +
                                            ((labels[i / 48] = i / 48 % 2) == i / 16 % 3 ? 55 : 0));
      values.values()[i] = scale == 0 ? pixel : (pixel - mean) / scale;
    }
    fs::create_directories(dir / folder);
    for (const std::string& split : splits) {
      save_npy(dir / folder / (split + "_x.npy"), scale == 0 ? values.to(DType::u8) : values);
      save_npy(dir / folder / (split + "_y.npy"), Tensor::from(labels, {40}));
    }
  }

  Scales() {
    write_arrays("pixels", 0, 0);
    write_arrays("unit", 0, 255);
    write_arrays("bytes", 0, 1);
    write_arrays("standard", 118, 64);
    write_arrays("signed", 127.5, 127.5);
  }
};

TEST_F(Scales, FloatsForARunOnPixelsHaveToSayWhatTheyAre) {
  const double loss = train_on("net.yaml", "pixels", "a").at("test_loss");
  for (const char* data : {"unit", "bytes"}) {
    EXPECT_TRUE(failed(eval("a", data), 2, "--floats pixels"));
    EXPECT_TRUE(
        failed(convolt({"predict", "a", std::string(data) + "/test_x.npy"}), 2, "--floats"));
    EXPECT_TRUE(failed(convolt({"train", "a", "--data", data}), 2, "--floats"));
  }
  EXPECT_TRUE(failed(eval("a", "signed"), 2, "--floats pixels"));
  const json as_pixels = eval("a", "unit", {"--floats=pixels"}).json();
  EXPECT_EQ(as_pixels.at("test_loss"), loss);
  EXPECT_EQ(as_pixels.at("test_overlap"), 40);
  EXPECT_TRUE(failed(eval("a", "bytes", {"--floats=pixels"}), 2, "divide them by 255"));
  EXPECT_NEAR(eval("a", "standard").json().at("test_loss"), loss, 0.1);
  EXPECT_GT(eval("a", "unit", {"--floats=raw"}).json().at("test_loss"), 2 * loss);

  EXPECT_EQ(train_on("net.yaml", "unit", "b", {"--floats=pixels"}).at("test_loss"), loss);
  for (const char* data : {"unit", "pixels"})
    EXPECT_EQ(eval("b", data).json().at("test_loss"), loss);
}

TEST_F(Scales, ARunOnFloatsRefusesOthers) {
  const double loss = train_on("net.yaml", "standard", "a").at("test_loss");
  EXPECT_TRUE(failed(eval("a", "pixels"), 2, "trained on floats from -1.84 to 2.12"));
  EXPECT_TRUE(failed(convolt({"predict", "a", "data/test/red/0.bmp"}), 2, "trained on floats"));
  for (const char* data : {"unit", "bytes", "signed"})
    EXPECT_TRUE(failed(eval("a", data), 2, "--floats raw"));
  EXPECT_NEAR(
      eval("a", "pixels", {"--set=data={mean: 0.462745, std: 0.25098}"}).json().at("test_loss"),
      loss, 1e-4);

  const double unit_loss = train_on("net.yaml", "unit", "b").at("test_loss");
  EXPECT_NEAR(eval("b", "pixels").json().at("test_loss"), unit_loss, 1e-5);
  for (const char* data : {"standard", "bytes"})
    EXPECT_TRUE(failed(eval("b", data), 2, "--floats raw"));
}

TEST_F(Scales, ARunOnEightBitsRefusesTwelveInSixteen) {
  train({"--out=a"});
  dir.write("twelve.pgm", "P2 1 1 65535 3000");
  dir.write("sixteen.pgm", "P2 1 1 65535 30000");
  dir.write("dark.pgm", "P2 1 1 255 2");
  EXPECT_EQ(convolt({"predict", "a", "sixteen.pgm", "dark.pgm"}).status, 0);
  EXPECT_TRUE(
      failed(convolt({"predict", "a", "twelve.pgm"}), 2, "twelve.pgm: these are 16-bit pixels"));
  EXPECT_TRUE(failed(convolt({"predict", "a", "data/test", "twelve.pgm"}), 2, "twelve.pgm"));
}

TEST_F(Scales, SixteenBitsAndTwelveDontMixButAFreshHeadTakesEither) {
  for (const auto& [folder, most] : {std::pair{"twelve", 4000}, {"sixteen", 64000}}) {
    for (int i = 0; i < 40; ++i) {
      dir.write(fmt::format("{}/{}/{}.pgm", folder, i % 2, i),
                fmt::format("P2 2 1 65535 {} {}", most / (2 + i % 2) + i, most - i));
    }
    train_on("net.yaml", folder, std::string(folder) + "-run");
  }
  EXPECT_TRUE(failed(convolt({"predict", "twelve-run", "sixteen/0/0.pgm"}), 2, "same scale"));
  EXPECT_TRUE(failed(convolt({"predict", "sixteen-run", "twelve"}), 2, "same scale"));
  EXPECT_EQ(convolt({"predict", "sixteen-run", "twelve/0/0.pgm"}).status, 0);

  train_on("twelve-run", "all", "tuned", {"--fresh-head"});
  EXPECT_GT(Model::load(dir / "tuned").normalization().std[0], 0.1);
}

TEST_F(Scales, UnusualFloatsAreNoOtherScale) {
  std::mt19937 random(2);
  const std::map<std::string, std::function<float(int row, int column)>> kinds{
      {"tails",
       [&](int row, int) { return row == 150 ? 1e6F : std::cauchy_distribution<float>()(random); }},
      {"sparse",
       [&](int row, int column) {
         return column == 0 && row % 2 == 0 ? 900.F : random() % 9 == 0;
       }},
      {"quiet",
       [&](int row, int) {
         return std::normal_distribution<float>()(random) / (row == 199 ? 500 : 1);
       }},
      {"trend", [&](int row, int) { return (row + random() % 5) / 104.F; }}};
  dir.write("rows.yaml",
            "{layers: [linear: {features: classes}], train: {epochs: 1, precision: f32}}");
  for (const auto& [name, value] : kinds) {
    Tensor rows({200, 48});
    std::vector<int> labels(100);
    for (int i = 0; i < rows.size(); ++i) rows.values()[i] = value(i / 48, i % 48);
    for (int i = 0; i < 100; ++i) labels[i] = i % 2;
    fs::create_directory(dir / name);
    for (const auto& [split, first] : {std::pair{"/train", 0}, {"/test", 100}}) {
      save_npy(dir / (name + split + "_x.npy"), rows.rows(first, 100));
      save_npy(dir / (name + split + "_y.npy"), Tensor::from(labels, {100}));
    }
    save_npy(dir / "last.npy", rows.rows(199, 1));
    train_on("rows.yaml", name, name + "-run");
    EXPECT_EQ(eval(name + "-run", name).status, 0) << name;
    EXPECT_EQ(convolt({"predict", name + "-run", "last.npy"}).status, 0) << name;
  }
}

TEST_F(Scales, SplitsHaveToAgree) {
  write_arrays("unit", 0, 1, {"test"});
  write_arrays("standard", 0, 255, {"test"});
  write_arrays("bytes", 118, 64, {"val"});
  for (const char* data : {"unit", "standard", "bytes"}) {
    EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", data}), 2, "on the same scale"));
  }
}

}  // namespace
}  // namespace convolt::test
