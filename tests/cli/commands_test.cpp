#include <map>
#include <nlohmann/json.hpp>
#include <regex>

#include "cli/sandbox.hpp"

namespace convolt::test {
namespace {

using nlohmann::json;
using Command = Sandbox;

std::string shipped(const std::string& name) { return source_dir() / "models" / (name + ".yaml"); }

TEST_F(Command, SummaryCountsParametersAsPyTorchDoes) {
  const std::map<std::string, int> counts{{"lenet", 62'006},        {"small", 620'362},
                                          {"speed", 1'972'792},     {"resnet18", 11'689'512},
                                          {"resnet50", 25'557'032}, {"mobilenet", 3'504'872}};
  for (const auto& [name, count] : counts) {
    const Outcome outcome = convolt({"summary", shipped(name), "--device", "ref", "--json"});
    EXPECT_EQ(outcome.json().at("parameters"), count) << name;
  }
}

TEST_F(Command, SummaryShowsATable) {
  const Outcome outcome = convolt({"summary", "net.yaml", "--set", "classes=40", "--infer"});
  EXPECT_TRUE(outcome.out.starts_with(R"(layer  type     output  parameters   FLOPs
input           3x4x4
stem   conv     8x2x2          224  1.73 k
1      relu     8x2x2
2      flatten  32
3      linear   40           1,320  2.56 k
total                        1,544  4.29 k
)")) << outcome.out;
  EXPECT_NE(outcome.out.find("a prediction at batch 5"), std::string::npos);
}

TEST_F(Command, BenchTimesAStepOrAPrediction) {
  // Untuned, since the memory would depend on which kernels win.
  Words words{"bench",     "net.yaml", "--set", "classes=2", "--seconds", "0",
              "--profile", "--tune",   "off",   "--batch",   "64"};
  EXPECT_NE(convolt(words).out.find("FLOP/s"), std::string::npos);
  words.emplace_back("--json");
  const json step = convolt(words).json();
  words.emplace_back("--infer");
  const json prediction = convolt(words).json();
  EXPECT_GT(step.at("step_ms"), 0);
  EXPECT_EQ(step.at("kernels"), step.at("profile").size());
  EXPECT_GT(step.at("kernels"), prediction.at("kernels"));
  EXPECT_GT(step.at("peak_bytes"), prediction.at("peak_bytes"));
}

TEST_F(Command, DevicesListsTheGpuOrWhyThereIsNone) {
  const json devices = convolt({"devices", "--json"}).json().at("devices");
  EXPECT_TRUE(devices.at(0).value("name", "").starts_with("cuda"));
  EXPECT_NE(devices.at(0).at("description"), "");
  EXPECT_EQ(devices.back().at("name"), "ref");
  EXPECT_NE(convolt({"devices"}).out.find("\ncpu "), std::string::npos);
}

TEST_F(Command, HelpShowsExamples) {
  for (const std::string name : {"train", "eval", "predict", "summary", "bench", "compare",
                                 "export", "devices", "op", "vectors"}) {
    const Outcome outcome = convolt({name, "--help"});
    EXPECT_EQ(outcome.status, 0);
    // From 2.4 on, CLI11 refuses to start unless each positional argument's name is a word.
    EXPECT_TRUE(std::regex_search(outcome.out, std::regex(R"(\[OPTIONS\][A-Z. \[\]]*\n)"))) << name;
    EXPECT_NE(outcome.out.find("Examples:\n  convolt " + name), std::string::npos) << outcome.out;
  }
  EXPECT_EQ(convolt({"--version"}).out, "convolt " CONVOLT_VERSION "\n");
}

TEST_F(Command, AMistakeIsNamedAndEndsWithStatus2) {
  dir.write("typo.yaml", "layers:\n  - rleu");
  dir.write("taken/model.yaml", "");
  const auto refuses = [&](const Words& more, std::string_view message) {
    Words words{"train", "net.yaml", "--data", "data", "--json"};
    words.insert(words.end(), more.begin(), more.end());
    return failed(convolt(words), 2, message);
  };
  EXPECT_TRUE(failed(convolt({}), 2, "a command is needed"));
  EXPECT_TRUE(failed(convolt({"trian"}), 2, "no command 'trian'; expected one of train, eval"));
  EXPECT_TRUE(failed(convolt({"train", "net.yaml"}), 2, "--data is required"));
  EXPECT_TRUE(failed(convolt({"summary", "typo.yaml"}), 2, "typo.yaml:2: unknown layer 'rleu'"));
  EXPECT_TRUE(failed(convolt({"summary", "missing.yaml"}), 2, "missing.yaml"));
  EXPECT_TRUE(failed(convolt({"summary", "resnet19"}), 2, "did you mean 'resnet18'"));
  EXPECT_TRUE(failed(convolt({"bench", "net.yaml", "--seconds", "inf"}), 2, "--seconds"));
  EXPECT_TRUE(refuses({"--data", "nowhere"}, "nowhere"));
  EXPECT_TRUE(refuses({"--epoch", "1"}, "--epoch"));
  EXPECT_TRUE(refuses({"--lr", "0,05"}, "decimal point"));
  EXPECT_TRUE(refuses({"--lr", ""}, "--lr"));
  EXPECT_TRUE(refuses({"--steps", "-1"}, "at least 0"));
  EXPECT_TRUE(refuses({"--steps", "1.5"}, "whole number"));
  EXPECT_TRUE(refuses({"--tune", "hard"}, "quick"));
  EXPECT_TRUE(refuses({"--device", "gpu"}, "expected auto, cpu, cuda"));
  EXPECT_TRUE(refuses({"--device", "cuda:99"}, "cuda:99"));
  EXPECT_TRUE(refuses({"--set", "layers.stem.kernel=9"}, "net.yaml:3"));
  EXPECT_TRUE(refuses({"--weights", "net.yaml"}, "net.yaml"));
  EXPECT_TRUE(refuses({"--out", "taken"}, "already holds"));
  EXPECT_TRUE(refuses({"net.yaml", "--out", "typo.yaml"}, "typo.yaml is a file"));
  EXPECT_TRUE(refuses({"--set", "train.augment.shift=4"}, "shift=4': 'train.augment.shift' is 4"));
  EXPECT_TRUE(refuses({"--set", "layers.1={max_pool: {kernel: 9999, padding: 4999}}"}, "cells"));
  EXPECT_TRUE(refuses({"--set", "layers.1={pixel_shuffle: {scale: 3}}"}, "a multiple of 9"));
  EXPECT_FALSE(std::filesystem::exists(dir / "runs"));
}

}  // namespace
}  // namespace convolt::test
