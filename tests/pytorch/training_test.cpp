// Training against PyTorch's, on the fixtures that make_fixtures.py writes.

#include <gtest/gtest.h>

#include <cmath>

#include "convolt/network.hpp"
#include "formats/safetensors.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace convolt {
namespace {

double distance(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (std::int64_t i = 0; i < a.size(); ++i) sum += std::pow(a.values()[i] - b.values()[i], 2);
  return std::sqrt(sum);
}

using Step = float (*)(Network&, const Tensor&, const std::vector<int>&);

/// The net and the device.
class LikePyTorch : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override {
    if (!test::find_device(std::get<1>(GetParam()))) GTEST_SKIP() << "no GPU";
  }

  static void check(const NetworkOptions& options, Step step) {
    const auto& [net, device] = GetParam();
    const std::filesystem::path folder = test::source_dir() / "tests/pytorch/fixtures";
    const auto fixture = read_safetensors(folder / (net + ".safetensors")).tensors;
    Network network(Model::load(folder / (net + ".yaml")), Device(device), options);
    const std::vector<ParameterInfo> parameters = network.parameters();
    ASSERT_EQ(fixture.size(), 3 + 2 * parameters.size());
    for (const ParameterInfo& parameter : parameters) {
      network.set_parameter(parameter.name, fixture.at("start/" + parameter.name));
    }

    const std::span<const float> losses = fixture.at("losses").values();
    const std::int64_t batch = fixture.at("labels").size() / std::ssize(losses);
    for (std::int64_t i = 0; i < std::ssize(losses); ++i) {
      const auto labels = fixture.at("labels").values<int>().subspan(i * batch, batch);
      const Tensor inputs = fixture.at("inputs").rows(i * batch, batch);
      EXPECT_NEAR(step(network, inputs, {labels.begin(), labels.end()}), losses[i], 1e-4);
    }

    for (const ParameterInfo& parameter : parameters) {
      const Tensor& expected = fixture.at("end/" + parameter.name);
      const double change = distance(expected, fixture.at("start/" + parameter.name));
      EXPECT_LT(distance(network.parameter(parameter.name), expected), 1e-3 * change)
          << parameter.name;
    }
  }
};

float whole_step(Network& network, const Tensor& inputs, const std::vector<int>& labels) {
  return network.train_step(inputs, labels);
}

float step_in_parts(Network& network, const Tensor& inputs, const std::vector<int>& labels) {
  network.forward(inputs);
  const float loss = network.backward(labels);
  network.update();
  return loss;
}

TEST_P(LikePyTorch, Tuned) { check({}, whole_step); }

TEST_P(LikePyTorch, Unfused) { check({.tuning = Tuning::off, .fuse = false}, whole_step); }

TEST_P(LikePyTorch, InParts) { check({.tuning = Tuning::off}, step_in_parts); }

INSTANTIATE_TEST_SUITE_P(ThreeSteps, LikePyTorch,
                         testing::Combine(testing::Values("plain", "residual", "depthwise"),
                                          testing::Values("ref", "cpu", "cuda")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace convolt
