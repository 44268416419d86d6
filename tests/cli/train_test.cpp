#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/sandbox.hpp"
#include "convolt/error.hpp"
#include "convolt/files.hpp"
#include "convolt/model.hpp"
#include "convolt/network.hpp"
#include "formats/file.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Train = Sandbox;
using Eval = Sandbox;
using Example = Sandbox;

TEST_F(Train, PrintsItsResultAndNumbersItsRuns) {
  json result = train({"--device", "cpu"});
  EXPECT_LT(result.at("test_loss"), result.at("train_loss"));
  EXPECT_GT(result.at("train_seconds"), 0);
  for (const char* key : {"test_loss", "train_loss", "train_seconds", "best"}) result.erase(key);
  EXPECT_EQ(result, json::parse(R"({"steps": 6, "test_accuracy": 1, "skipped_steps": 0,
      "loss_scale": 1, "classes": ["blue", "red"], "train_examples": 12, "test_examples": 3,
      "validation_examples": 0, "device": "cpu", "out": "runs/net-1", "ending": "finished",
      "loading_share": 0, "test_overlap": 0, "task": "classify", "test_top5_accuracy": 1})"));
  EXPECT_EQ(train().at("out"), "runs/net-2");
  EXPECT_EQ(Model::load(dir / "runs/net-1").normalization().mean.size(), 3);
}

TEST_F(Train, FitsTargetsFromArrays) {
  dir.write("line.yaml", "layers: [linear: {features: classes}]\ntrain: {epochs: 40, lr: 0.4}");
  fs::create_directory(dir / "arrays");
  const auto fit = [&](const std::string& loss, const Tensor& targets) {
    for (const std::string split : {"arrays/train", "arrays/test"}) {
      save_npy(dir / (split + "_x.npy"), Tensor::from<float>({-1, 0, 0, 1}, {4, 1}));
      save_npy(dir / (split + "_y.npy"), targets);
    }
    const json trained = convolt({"train", "line.yaml", "--data", "arrays", "--out", loss, "--set",
                                  "train.loss=" + loss, "--precision=f32", "--json"})
                             .json();
    const json scored = convolt({"eval", loss, "--data", "arrays", "--json"}).json();
    EXPECT_EQ(scored.at("test_loss"), trained.at("test_loss"));
    return scored;
  };
  // No line can tell the two examples in the middle apart.
  const json squared = fit("mse", Tensor::from<int>({-3, 0, 2, 5}, {4}));
  EXPECT_NEAR(squared.at("test_loss"), 0.5, 1e-5);
  EXPECT_TRUE(squared.at("test_accuracy").is_null());
  EXPECT_TRUE(convolt({"eval", "mse", "--data", "arrays"})
                  .out.ends_with("R² 0.9412, MAE 0.5 on 4 examples (4 of the 4 test examples were "
                                 "also trained on)\n"));
  EXPECT_TRUE(failed(convolt({"eval", "mse", "--data", "arrays", "--show", "2"}), 2,
                     "one class for each example"));
  const std::string text = convolt({"predict", "mse", "arrays/test_x.npy"}).out;
  EXPECT_NE(text.find("test_x.npy[3]: 5\n"), std::string::npos) << text;

  const Tensor two_labels = Tensor::from<float>({0, 1, 0, 1, 1, 1, 1, 1}, {4, 2});
  EXPECT_EQ(fit("bce", two_labels).at("test_accuracy"), 7.0 / 8);
  dir.write("names.txt", "right\nalways\n");
  const json guesses =
      convolt({"predict", "bce", "arrays/test_x.npy", "--classes", "names.txt", "--json"})
          .json()
          .at("predictions")
          .at(3)
          .at("guesses");
  EXPECT_GT(guesses.at(1).at("probability"), 0.6);
}

TEST_F(Train, ShortFormsWinOverSet) {
  const json result = train({"--epochs",
                             "9",
                             "--epochs",
                             "3",
                             "--set",
                             "train.epochs=1",
                             "--set",
                             "input=[1,5,5]",
                             "--batch",
                             "12",
                             "--lr",
                             "1e-2",
                             "--seed",
                             "7",
                             "--precision",
                             "bf16",
                             "--deterministic",
                             "--tune",
                             "off",
                             "--out",
                             "a"});
  EXPECT_EQ(result.at("steps"), 3);
  const Model model = Model::load(dir / "a");
  EXPECT_EQ(model.input(), (Shape{1, 5, 5}));
  EXPECT_EQ(model.recipe().lr, 0.01);
  EXPECT_EQ(model.recipe().seed, 7);
  EXPECT_EQ(model.recipe().precision, Precision::bf16);
  EXPECT_TRUE(model.recipe().deterministic);
}

TEST_F(Train, StartsFromTheWeightsGivenOrARunFolders) {
  train({"--out", "a"});
  const json result = train({"--out", "b", "--weights", "a/weights.safetensors", "--steps", "0"});
  EXPECT_EQ(result.at("steps"), 0);
  EXPECT_TRUE(result.at("train_loss").is_null());
  EXPECT_EQ(convolt({"train", "a/", "--data", "data", "--steps", "0"}).status, 0);
  const std::string weights = read_file(dir / "a/weights.safetensors");
  EXPECT_EQ(read_file(dir / "b/weights.safetensors"), weights);
  EXPECT_EQ(read_file(dir / "runs/a-1/weights.safetensors"), weights);
}

TEST_F(Train, TellsOfAFreshHeadAndOfUnusedWeights) {
  train({"--out", "a"});
  for (const char* split : {"data/train", "data/test"})
    std::filesystem::rename(dir / split / "blue", dir / split / "sky");
  EXPECT_NE(
      convolt({"train", "a", "--data", "data", "--fresh-head"}).err.find("random weights: 3\n"),
      std::string::npos);
  const Outcome other = convolt({"train", "net.yaml", "--data", "data", "--weights", "a",
                                 "--fresh-head", "--set", "layers.3.name=head"});
  EXPECT_NE(other.err.find("doesn't use: 3.bias 3.weight\n"), std::string::npos) << other.err;

  Words deeper{"train",       "net.yaml",     "--data=data",
               "--weights=a", "--fresh-head", "--set=layers.1={conv: {channels: 8, kernel: 1}}"};
  EXPECT_TRUE(failed(convolt(deeper), 2, "--partial-weights"));
  deeper.emplace_back("--partial-weights");
  EXPECT_NE(convolt(deeper).err.find("random weights: 1 3\n"), std::string::npos);
}

TEST_F(Train, OnFloatsDropsTheNormalisationAndGoesOnPastAModelThatDoesNotFit) {
  std::filesystem::create_directory(dir / "floats");
  Tensor floats({4, 3, 4, 4});
  std::iota(floats.values().begin(), floats.values().end(), 0);
  save_npy(dir / "floats/train_x.npy", floats);
  save_npy(dir / "floats/train_y.npy", Tensor::from<int>({0, 1, 0, 1}, {4}));
  dir.write("odd.yaml", "{input: [7], layers: [linear: {features: classes}]}");
  const Outcome outcome = convolt({"train", "odd.yaml", "net.yaml", "--data", "floats", "--out",
                                   "both", "--set", "data.mean=0.5", "--steps=0"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(read_file(dir / "both/net/model.yaml").find("mean"), std::string::npos) << outcome.err;
}

TEST_F(Train, LeavesARunThatNothingElseOverwrites) {
  train({"--out", "a"});
  EXPECT_TRUE(failed(convolt({"compare", "a", "--html", "a/report.html"}), 2, "one of the inputs"));
  EXPECT_THROW(Network::load(dir / "a", Device("ref")).save(dir / "a"), Error);
}

TEST_F(Train, KeepsToItsThreadsAndTakesAFractionOfAGigabyte) {
  const Outcome outcome = convolt({"train", "net.yaml", "--data", "data", "--device", "cpu",
                                   "--threads", "1", "--memory", "1.5G"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.err.find("threads"), std::string::npos) << outcome.err;
}

TEST_F(Train, FitsClassWeightsAndOutputsToTheDatasClasses) {
  train({"--out", "a", "--set", "classes=[red,blue]", "--set", "train.class_weights=[5,1]"});
  EXPECT_NE(read_file(dir / "a/model.yaml").find("class_weights: [5, 1]"), std::string::npos);
  EXPECT_TRUE(
      failed(convolt({"train", "net.yaml", "--data", "data", "--set", "layers.3.features=1"}), 2,
             "has 1 outputs, but the data has 2"));
  write_images("ages/1.5", 2, 10, 0);
  write_images("ages/20", 2, 90, 0);
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", "ages", "--set", "train.loss=mse"}), 2,
                     "1.5 names no class"));
}

TEST_F(Train, LeavesPredictNoWayToHarmOrHide) {
  train({"--out", "a"});
  EXPECT_TRUE(failed(convolt({"predict", "a", "data", "--output", "a/weights.safetensors"}), 2,
                     "another kind of file"));
  save_npy(dir / "nan.npy", Tensor::from(std::vector<float>(48, NAN), {1, 3, 4, 4}));
  EXPECT_TRUE(failed(convolt({"predict", "a", "nan.npy"}), 2, "index 0 holds NaN"));
  save_npy(dir / "floats.npy", Tensor({1, 3, 4, 4}));
  EXPECT_TRUE(failed(convolt({"predict", "a", "floats.npy"}), 2, "--floats"));
  dir.write("data/test/red/empty.png", "");
  EXPECT_EQ(convolt({"predict", "a", "data/test", "--skip-unreadable", "--json"})
                .json()
                .at("predictions")
                .size(),
            3);
}

TEST_F(Train, GivesOtherClassesAFreshHeadOnlyIfAsked) {
  train({"--out", "a"});
  write_images("data/train/black", 6, 0, 0);
  Words words{"train", "a", "--data", "data", "--out", "b"};
  EXPECT_TRUE(failed(convolt(words), 2, "--fresh-head"));
  words.emplace_back("--fresh-head");
  EXPECT_NE(convolt(words).err.find("random weights: 3\n"), std::string::npos);

  dir.write("names.txt", "night\nsea\nfire\n");
  const std::string text =
      convolt({"predict", "b", "data/test/red/0.bmp", "--classes", "names.txt"}).out;
  EXPECT_NE(text.find("bmp: fire"), std::string::npos) << text;
  EXPECT_TRUE(
      failed(convolt({"predict", "a", "data", "--classes", "names.txt"}), 2, "has 3 names"));
}

TEST_F(Train, StreamsPastItsMemoryBudget) {
  const auto streams = [&](const char* budget) {
    const Outcome outcome = convolt({"train", "net.yaml", "--data", "data", "--memory", budget});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err.find("streamed") != std::string::npos;
  };
  EXPECT_TRUE(streams("700B"));
  EXPECT_FALSE(streams("1K"));
  for (const char* budget : {"0G", "-1G", "8", "lots"}) {
    EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", "data", "--memory", budget}), 2,
                       "--memory"));
  }
}

TEST_F(Train, LabelsAScoreThatWasSelected) {
  std::filesystem::rename(dir / "data/test/blue/0.bmp", dir / "data/test/red/wrong.bmp");
  const Outcome outcome =
      convolt({"train", "net.yaml", "--data", "data", "--epochs", "20", "--patience", "2"});
  for (const char* part : {"stopped early on the test score", "(selected on that score)"}) {
    EXPECT_NE(outcome.out.find(part), std::string::npos) << outcome.out;
  }
  EXPECT_EQ(train().at("best").at("selected_on"), "test");
}

TEST_F(Train, DrawsABarOnATerminalAndPlainLinesInALog) {
  const Words words{"train", "net.yaml", "--data", "data"};
  const Outcome logged = convolt(words);
  EXPECT_NE(logged.err.find("\nepoch 2/2  loss "), std::string::npos) << logged.err;
  EXPECT_EQ(logged.err.find_first_of("\r\x1b"), std::string::npos) << logged.err;
  EXPECT_NE(logged.out.find("accuracy 100.00% after 6 steps"), std::string::npos) << logged.out;

  const Outcome shown = run("convolt", words, true);
  for (const char* part : {"\repoch 1/2 [", "images/s", " left"}) {
    EXPECT_NE(shown.err.find(part), std::string::npos) << shown.err;
  }
}

TEST_F(Train, ADivergedRunIsAFailureThatSaysSoAndMayBeTriedAgain) {
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", "data", "--lr", "1e30", "--json"}), 1,
                     "diverged"));
  EXPECT_EQ(convolt({"compare", "runs/net-1", "--json"}).json().at("runs").at(0).at("ending"),
            "diverged");
  EXPECT_EQ(train({"--out", "runs/net-1"}).at("ending"), "finished");
}

TEST_F(Train, AnUnreadableImageStopsItUnlessSkipped) {
  dir.write("data/train/red/cut.bmp", read_file(dir / "data/train/red/0.bmp", 60));
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", "data"}), 2, "cut.bmp"));
  EXPECT_EQ(train({"--skip-unreadable"}).at("train_examples"), 12);
}

TEST_F(Eval, AgreesWithTraining) {
  const json trained = train({"--out", "a"});
  const json scored = convolt({"eval", "a", "--data", "data", "--batch", "2", "--json"}).json();
  EXPECT_EQ(scored.at("test_examples"), 3);
  EXPECT_EQ(scored.at("test_accuracy"), 1);
  EXPECT_NEAR(scored.at("test_loss"), trained.at("test_loss"), 1e-6);
}

TEST_F(Eval, ScoresNineOfTenImagesAtBatchThree) {
  train({"--out", "a"});
  write_images("ten/test/blue", 4, 0, 200);
  write_images("ten/test/red", 5, 200, 0);
  write_images("ten/test/red/last", 1, 0, 200);
  Words words{"eval", "a", "--data", "ten", "--batch", "3"};
  const std::string text = convolt(words).out;
  EXPECT_NE(text.find("\n1  red           6     83.3%     1     5\n"), std::string::npos) << text;
  words.emplace_back("--json");
  const json scored = convolt(words).json();
  EXPECT_EQ(scored.at("test_accuracy"), 0.9);
  EXPECT_EQ(scored.at("test_top5_accuracy"), 1);
  EXPECT_EQ(scored.at("class_accuracy"), json({1, 5.0 / 6}));
  EXPECT_EQ(scored.at("confusion"), json::parse("[[4, 0], [1, 5]]"));
}

TEST_F(Eval, ListsTheWeakestOfManyClasses) {
  for (int i = 0; i < 19; ++i) write_images("data/train/grey" + std::to_string(i), 1, 100, 100);
  train({"--out", "a", "--epochs", "10"});
  write_images("data/test/grey0", 1, 0, 200);
  const std::string text = convolt({"eval", "a", "--data", "data"}).out;
  EXPECT_NE(text.find("0.0%  blue (1)\n"), std::string::npos) << text;
  EXPECT_NE(text.find("top-5"), std::string::npos) << text;
}

TEST_F(Eval, CropsAsTheRunDidAndSoDoesPredict) {
  // Red in the middle of a long blue strip.
  std::string strip = "P3 21 1 255";
  for (int x = 0; x < 21; ++x) strip += x >= 8 && x <= 12 ? " 200 110 0" : " 0 110 200";
  dir.write("strip/test/red/strip.ppm", strip);
  train({"--out", "cropped", "--set", "data.crop=0.875"});
  train({"--out", "stretched"});
  EXPECT_EQ(Model::load(dir / "cropped").crop().crop, 0.875);
  for (const std::string run : {"cropped", "stretched"}) {
    const json scored = convolt({"eval", run, "--data", "strip", "--json"}).json();
    EXPECT_EQ(scored.at("test_accuracy"), run == "cropped" ? 1 : 0);
    EXPECT_EQ(convolt({"predict", run, "strip"}).out.find("ppm: red") != std::string::npos,
              run == "cropped");
  }
}

TEST_F(Eval, ShowsSomeExamples) {
  train({"--out", "a"});
  const json samples =
      convolt({"eval", "a", "--data", "data", "--show", "9", "--json"}).json().at("samples");
  ASSERT_EQ(samples.size(), 3);
  EXPECT_EQ(samples[0].at("class"), "blue");
  EXPECT_EQ(samples[0].at("file"), "data/test/blue/0.bmp");
  for (const json& sample : samples) EXPECT_EQ(sample.at("guess").at("name"), sample.at("class"));
  const std::string text = convolt({"eval", "a", "--data", "data", "--show", "2"}).out;
  EXPECT_NE(text.find("\ndata/test/red/0.bmp   red    red  "), std::string::npos) << text;
}

TEST_F(Eval, HoldsOutWhatTrainingDid) {
  const json trained =
      convolt({"train", "net.yaml", "--data", "data/train", "--seed", "5", "--json"}).json();
  const json scored = convolt({"eval", "runs/net-1", "--data", "data/train", "--json"}).json();
  EXPECT_EQ(scored.at("test_examples"), trained.at("test_examples"));
  EXPECT_NEAR(scored.at("test_loss"), trained.at("test_loss"), 1e-6);
}

TEST_F(Eval, KeepsTheModelsLabelsWhenAClassIsMissing) {
  train({"--out", "a"});
  fs::remove_all(dir / "data/train/blue");
  fs::remove_all(dir / "data/test/blue");
  EXPECT_TRUE(
      convolt({"eval", "a", "--data", "data"}).out.ends_with(", accuracy 100.00% on 2 examples\n"));
}

TEST_F(Eval, ABareModelFileTakesItsShapeAndClassesFromTheData) {
  dir.write("bare.yaml", "layers: [flatten, linear: {features: classes}]");
  EXPECT_EQ(convolt({"train", "bare.yaml", "--data", "data", "--lr", "1", "--out", "a"}).status, 0);
  Words words{"eval", "bare.yaml", "--data", "data", "--json"};
  EXPECT_TRUE(failed(convolt(words), 2, "--weights"));
  words.insert(words.end(), {"--weights", "a/weights.safetensors"});
  EXPECT_EQ(convolt(words).json().at("test_accuracy"), 1);

  fs::remove_all(dir / "data/train/blue");
  fs::remove_all(dir / "data/test/blue");
  EXPECT_EQ(convolt(words).json().at("test_accuracy"), 1);
}

TEST_F(Example, LearnsFromBmpFilesOneAtATime) {
  for (const std::string name : {"blue", "red"}) {
    const Outcome outcome = run("one_at_a_time", {"data/train", "data/test/" + name + "/0.bmp"});
    EXPECT_TRUE(outcome.out.ends_with("0.bmp: " + name + "\n")) << outcome.out << outcome.err;
  }
  EXPECT_TRUE(failed(run("one_at_a_time", {"nowhere", "a.bmp"}), 1, "nowhere"));
}

}  // namespace
}  // namespace convolt::test
