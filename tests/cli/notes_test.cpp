// What is allowed but probably a mistake gets a note, and a sure mistake is named early.

#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"

namespace convolt::test {
namespace {

using Notes = Sandbox;

testing::AssertionResult says(const Outcome& outcome, std::string_view text) {
  if (outcome.status == 0 && outcome.err.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
}

bool has_no_note(const Outcome& outcome) { return outcome.status == 0 && !says(outcome, "note:"); }

TEST_F(Notes, NameKeysThatHaveNoEffect) {
  const auto with = [&](const Words& assignments) {
    Words words{"train", "net.yaml", "--data", "data", "--steps", "0"};
    for (const std::string& assignment : assignments) words.push_back("--set=" + assignment);
    return convolt(words);
  };
  EXPECT_TRUE(has_no_note(with({})));
  EXPECT_TRUE(says(with({"train.optimizer=adamw", "train.momentum=0.5"}), "use 'momentum'"));
  EXPECT_TRUE(says(with({"train.eps=0.1"}), "without 'optimizer: adamw'"));
  EXPECT_TRUE(has_no_note(with({"train.eps=0.1", "train.groups={optimizer: adamw}"})));
  EXPECT_TRUE(says(with({"train.milestones=1"}), "without 'schedule: step'"));
  EXPECT_TRUE(says(with({"layers.3.features=5"}), "5 outputs for 2 classes"));
}

TEST_F(Notes, WarnOfSixteenBitsOnTheCpu) {
  EXPECT_TRUE(says(convolt({"train", "net.yaml", "--data", "data", "--steps", "0", "--device",
                            "cpu", "--precision", "bf16"}),
                   "--precision f32 is faster"));
}

TEST_F(Notes, SayThatThereIsNothingToResume) {
  EXPECT_TRUE(says(convolt({"train", "net.yaml", "--data", "data", "--out", "a", "--resume"}),
                   "starts from the beginning"));
  EXPECT_TRUE(has_no_note(convolt({"eval", "a", "--data", "data"})));
}

TEST_F(Notes, AnExportNormalisesOnlyIfTrainingDid) {
  dir.write("line.yaml",
            "{input: [1], classes: 2, data: {mean: 0.5}, layers: [linear: {features: 2}]}");
  std::filesystem::create_directory(dir / "floats");
  for (const std::string split : {"floats/train", "floats/test"}) {
    save_npy(dir / (split + "_x.npy"), Tensor::from<float>({-1, 1}, {2, 1}));
    save_npy(dir / (split + "_y.npy"), Tensor::from<int>({0, 1}, {2}));
  }
  ASSERT_EQ(convolt({"train", "line.yaml", "--data", "floats", "--out", "a"}).status, 0);
  EXPECT_TRUE(has_no_note(convolt({"export", "a", "--onnx", "a.onnx"})));
  EXPECT_EQ(convolt({"export", "line.yaml", "--weights", "a", "--onnx", "a.onnx", "--json"})
                .json()
                .at("normalizes"),
            false);
}

TEST_F(Notes, MistakesAreNamedBeforeAnyWork) {
  dir.write("flat.yaml", "input: [3, 4, 4]\nlayers: [linear: {features: classes}]");
  EXPECT_TRUE(
      failed(convolt({"train", "net.yaml", "flat.yaml", "--data", "data"}), 2, "flat.yaml:2"));
  EXPECT_FALSE(std::filesystem::exists(dir / "runs"));
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "--data", "data", "--out", "data/"}), 2,
                     "data's folder"));
  EXPECT_TRUE(failed(convolt({"predict", "--top", "0", "--", "a", "b"}), 2, "at least 1"));
  EXPECT_TRUE(failed(convolt({"eval", "net.yaml", "--dat", "data"}), 2, "'--dat' isn't expected"));
  EXPECT_TRUE(failed(convolt({"predict", "net.yaml", "data", "--output", "p.csv"}), 2, "FILE.npy"));
}

TEST_F(Notes, OneTaskOfSlurmNeedsNoMpi) {
  EXPECT_TRUE(says(
      run("/usr/bin/env", {"PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=1", "OMPI_MCA_pml=unusable",
                           binary_dir() / "bin/convolt", "train", "net.yaml", "--data", "data"}),
      "epoch 2/2"));
}

}  // namespace
}  // namespace convolt::test
