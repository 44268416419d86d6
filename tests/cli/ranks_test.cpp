// Training under Open MPI's mpirun, on this machine alone. On a GPU the ranks share that one.

#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/sandbox.hpp"
#include "convolt/files.hpp"
#include "formats/file.hpp"
#include "formats/safetensors.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

class Ranks : public Sandbox, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (!fs::exists(binary_dir() / "lib/libconvolt_mpi.so")) GTEST_SKIP() << "no MPI";
    if (!find_device(GetParam())) GTEST_SKIP() << "no GPU";
    // An epoch is batches of 5, 5 and 2: uneven for two ranks, and too few for three.
    dir.write("net.yaml", R"(input: [3, 4, 4]
layers: [conv: {channels: 8, kernel: 3}, tanh, dropout, flatten, linear: {features: classes}]
train: {epochs: 100000, batch: 5, lr: 0.02, momentum: 0.5, clip_norm: 2, precision: f32,
        augment: {cutout: 2}})");
  }

  static Words command(const std::string& out, const Words& more) {
    Words words{"train",    "net.yaml", "--data",   "data",     "--out",       out,
                "--resume", "--json",   "--device", GetParam(), "--threads=1", "--tune=off"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  /// Rank N writes its process's number to the file N.pid. `last` goes to the last rank alone.
  Outcome on_ranks(int count, const Words& arguments, const std::string& last = {},
                   const std::function<void(pid_t)>& meanwhile = {}) const {
    Words words{"OMPI_MCA_pml=ob1",
                "OMPI_MCA_btl=self,vader",
                "OMPI_MCA_oob_tcp_if_include=lo",
                "NCCL_SOCKET_IFNAME=lo",
                "NCCL_IB_DISABLE=1",
                "mpirun",
                "--allow-run-as-root",
                "--oversubscribe",
                "--bind-to",
                "none"};
    // NCCL lets ranks share a GPU only if it takes them to be on different machines.
    const std::string script = fmt::format(R"(rank=$OMPI_COMM_WORLD_RANK
      echo $$ > $rank.pid
      if [ $rank = {} ]; then set -- "$@" {}; fi
      NCCL_HOSTID=rank$rank exec "$0" "$@")",
                                           count - 1, last);
    words.insert(words.end(), {"-n", std::to_string(count), "sh", "-c", script});
    words.push_back(binary_dir() / "bin/convolt");
    words.insert(words.end(), arguments.begin(), arguments.end());
    return run("/usr/bin/env", words, false, meanwhile);
  }

  /// Sends rank 1 of two a signal, once the run has a checkpoint.
  Outcome disturbed(int signal) const {
    const Words arguments = command("run", {"--rank-timeout=4", "--set=train.epochs=100000000"});
    return on_ranks(2, arguments, {}, [&](pid_t launcher) {
      for (int waited = 0; !fs::exists(dir / "run/checkpoint.bin"); ++waited) {
        if (waited == 6000) return static_cast<void>(kill(launcher, SIGTERM));
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
      kill(std::stoi(read_file(dir / "1.pid")), signal);
    });
  }

  void expect_resumable() const {
    const Outcome resumed = convolt(command("run", {"--steps=1", "--set=train.epochs=100000000"}));
    EXPECT_GE(resumed.json().at("steps"), 3);
  }

  /// Each tensor has changed from the run "start" as in the run "alone", within 1e-3 of that
  /// change.
  void expect_same_change(const std::string& out) const {
    const auto weights = [&](const std::string& name) {
      return read_safetensors(dir / name / "weights.safetensors").tensors;
    };
    const auto start = weights("start");
    const auto found = weights(out);
    for (const auto& [name, expected] : weights("alone")) {
      if (name.ends_with(".noise")) continue;
      double change = 0;
      double error = 0;
      for (int64_t i = 0; i < expected.size(); ++i) {
        change += std::pow(expected.values()[i] - start.at(name).values()[i], 2);
        error += std::pow(expected.values()[i] - found.at(name).values()[i], 2);
      }
      EXPECT_LT(std::sqrt(error), 1e-3 * std::sqrt(change)) << name << " of " << out;
    }
  }
};

TEST_P(Ranks, ChangeTheWeightsAsOneProcessDoes) {
  convolt(command("start", {"--steps=0"})).json();
  const nlohmann::json alone = convolt(command("alone", {"--steps=20"})).json();
  const Outcome two = on_ranks(2, command("two", {"--steps=20"}));
  EXPECT_NEAR(two.json().at("train_loss"), alone.at("train_loss"), 1e-5);
  EXPECT_EQ(two.err.find("epoch 1/"), two.err.rfind("epoch 1/")) << "more than one rank prints";
  expect_same_change("two");

  // Three ranks carry on from one process, and stream their examples.
  convolt(command("three", {"--steps=1"})).json();
  const Outcome three = on_ranks(3, command("three", {"--steps=20", "--memory=100b"}));
  EXPECT_NEAR(three.json().at("train_loss"), alone.at("train_loss"), 1e-5);
  expect_same_change("three");
}

TEST_P(Ranks, ShareTheRowsOfTables) {
  fs::remove_all(dir / "data");
  fs::create_directory(dir / "data");
  std::vector<float> words;
  std::vector<int64_t> labels;
  for (int i = 0; i < 12; ++i) {
    words.insert(words.end(), {static_cast<float>(i * i % 11), static_cast<float>(i % 4)});
    labels.push_back(i % 9);
  }
  for (const std::string split : {"train", "test"}) {
    save_npy(dir / "data" / (split + "_x.npy"), Tensor::from(words, {12, 2}));
    save_npy(dir / "data" / (split + "_y.npy"), Tensor::from(labels, {12}));
  }
  for (const bool shared : {true, false}) {
    dir.write("net.yaml", fmt::format(R"(
layers: [embedding: {{count: 11, features: 3}}, flatten, linear: {{features: 4}},
         nce: {{features: classes, samples: 3, shared: {}}}]
train: {{batch: 5, lr: 0.05, momentum: 0.5, weight_decay: 0.1, clip_norm: 1, precision: f32}})",
                                      shared));
    for (const char* run : {"start", "alone", "three"}) fs::remove_all(dir / run);
    convolt(command("start", {"--steps=0"})).json();
    convolt(command("alone", {"--steps=20"})).json();
    on_ranks(3, command("three", {"--steps=20"})).json();
    expect_same_change("three");
  }
}

TEST_P(Ranks, SkipAStepTogetherAndShareBatchNorm) {
  // A rank needs two examples here, so one of them sits out the last batch. The run itself checks
  // that all end with the same weights and statistics.
  const nlohmann::json result =
      on_ranks(
          2, command("run",
                     {"--steps=12", "--precision=f16", "--set",
                      "layers=[flatten, linear: {features: 8}, batch_norm, linear: {features: 2}]",
                      "--set", "train.loss_scale={initial: 4000000}"}))
          .json();
  EXPECT_GT(result.at("skipped_steps"), 2);
  EXPECT_LT(result.at("skipped_steps"), 12);
}

TEST_P(Ranks, StopWhenOneIsKilled) {
  const Outcome outcome = disturbed(SIGKILL);
  EXPECT_NE(outcome.status, 0);
  EXPECT_NE(outcome.err.find("signal 9"), std::string::npos) << outcome.err;
  expect_resumable();
}

TEST_P(Ranks, StopWhenOneStalls) {
  EXPECT_TRUE(failed(disturbed(SIGSTOP), 1, "haven't answered for 4 s"));
  expect_resumable();
}

TEST_P(Ranks, SaveAndStopWhenOneIsAskedTo) {
  const Outcome outcome = disturbed(SIGTERM);
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_NE(outcome.err.find("stopped and saved"), std::string::npos) << outcome.err;
}

TEST_P(Ranks, SaveWhenAnyMeetsADamagedImage) {
  fs::copy(dir / "data", dir / "copy", fs::copy_options::recursive);
  for (const char* file : {"copy/train/red/3.bmp", "copy/test/red/1.bmp"}) {
    fs::remove_all(dir / "run");
    const std::string whole = read_file(dir / file);
    const Words arguments = command("run", {"--memory=100b", "--set=train.epochs=100000000"});
    const Outcome outcome = on_ranks(2, arguments, "--data=copy", [&](pid_t) {
      for (int waited = 0; waited < 6000 && !fs::exists(dir / "run/checkpoint.bin"); ++waited) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
      dir.write(file, "BM");
    });
    EXPECT_TRUE(failed(outcome, 2, file));
    const std::size_t said = outcome.err.find("saved after step ");
    ASSERT_NE(said, std::string::npos) << outcome.err;
    dir.write(file, whole);
    EXPECT_EQ(
        convolt(command("run", {"--steps=1", "--set=train.epochs=100000000"})).json().at("steps"),
        std::stoi(outcome.err.substr(said + 17)));
  }
}

TEST_P(Ranks, RefuseDifferentModels) {
  EXPECT_TRUE(failed(on_ranks(2, command("run", {}), "--lr=0.5"), 2,
                     "rank 1: all ranks need the same model"));
}

INSTANTIATE_TEST_SUITE_P(On, Ranks, testing::Values("cpu", "cuda"), by_device);

using WordModel = Sandbox;

TEST_F(WordModel, BeatsTheUnigramModel) {
  std::string text;
  for (int i = 0; i < 60; ++i) text += "The quick brown fox, the lazy dog. ";
  dir.write("text", text);
  const Outcome outcome =
      run("word_model", {"text", "train.batch=32", "train.epochs=1", "layers.2.features=32",
                         "layers.head.samples=8", "train.lr=0.01"});
  const auto number_after = [&](const std::string& label) {
    return std::stod(outcome.out.substr(outcome.out.find(label) + label.size()));
  };
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_NEAR(number_after("unigram: perplexity "), 5.74, 0.1);
  EXPECT_LT(number_after("epoch 1: perplexity "), 1.5);
}

}  // namespace
}  // namespace convolt::test
