// Batch norm folded through the 1 × 1 convolution before it, and its gradient merged with that of
// the one after it, against the layers by themselves.

#include "ops/nn/conv_norm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/convert.hpp"
#include "core/internals.hpp"
#include "core/random.hpp"
#include "ops/kernel_check.hpp"
#include "ops/nn/norm_conv_grad.hpp"
#include "ops/training_graph.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

std::string normalized(int channels, const std::string& name, const std::string& keys = "kernel: 1",
                       bool bias = false) {
  return fmt::format("conv: {{channels: {}, bias: {}, {}}}, batch_norm: {{name: {}}}", channels,
                     bias, keys, name);
}

std::string depthwise(int channels, const std::string& name, int stride) {
  return normalized(channels, name,
                    fmt::format("kernel: 3, padding: 1, groups: {}, stride: {}", channels, stride));
}

std::string projected(int channels, const std::string& between = "") {
  return fmt::format("batch_norm, {}conv: {{channels: {}, kernel: 1, bias: false}}", between,
                     channels);
}

/// Bottlenecks and inverted residuals, with and without strides, biases and projections.
std::string random_bottlenecks(int seed) {
  const Random random(seed, RandomUse::filler);
  int draws = 0;
  const auto pick = [&](std::initializer_list<int> choices) {
    return choices.begin()[below(choices.size(), random.at(draws++).word[0])];
  };
  int channels = pick({16, 40});
  std::string last = "start";
  std::string text = normalized(channels, last, "kernel: 1", pick({0, 1}) != 0);
  for (const std::string name : {"a", "b", "c"}) {
    const int stride = name == "b" ? pick({1, 2}) : 1;
    const int out = pick({channels, channels, 32});
    if (pick({0, 1}) != 0) {
      text += fmt::format(", {}, relu6, {}, relu6", normalized(48, name + "1"),
                          depthwise(48, name + "2", stride));
    } else {
      text += fmt::format(
          ", {}, relu, {}, {}", normalized(8, name + "1"),
          normalized(8, name + "2", fmt::format("kernel: 3, padding: 1, stride: {}", stride)),
          pick({0, 1}) != 0 ? "relu" : "silu");
    }
    text += ", " + normalized(out, name + "3", "kernel: 1", pick({0, 0, 1}) != 0);
    if (stride > 1 || out != channels) {
      text += ", " + normalized(out, name + "4",
                                fmt::format("kernel: 1, stride: {}, from: {}", stride, last));
      last = name + "4";
    }
    const bool clamps = pick({0, 1, 1}) != 0;
    text +=
        fmt::format(", add: {{from: [{}3, {}], name: {}}}", name, last, clamps ? name + "5" : name);
    if (clamps) text += fmt::format(", relu: {{name: {}}}", name);
    last = name;
    channels = out;
  }
  return text;
}

/// What makes a norm hard to compute.
enum class Regime {
  ordinary,
  large_mean,
  tiny_variance,
  zero_scales,
  tiny_scales,
  constant_channels,
  tiny_gradient,
  correlated,  ///< The channels have most of their variance in common, and the filters cancel it.
};

constexpr Regime regimes[] = {Regime::ordinary,      Regime::large_mean,  Regime::tiny_variance,
                              Regime::zero_scales,   Regime::tiny_scales, Regime::constant_channels,
                              Regime::tiny_gradient, Regime::correlated};

/// The values are those of `dtype`, so that graphs of any wider type get the same ones.
Tensors inputs_for(const Graph& graph, Regime regime, DType dtype, int seed) {
  Tensors inputs = random_inputs(graph, seed);
  for (auto& [name, tensor] : inputs) {
    const Extents e = type_of(tensor).extents();
    const bool is_scale = name.ends_with(".weight") && tensor.shape().size() == 1;
    int64_t i = 0;
    for (float& value : tensor.values()) {
      if (name == "x") {
        if (regime == Regime::large_mean) value += 20;
        if (regime == Regime::tiny_variance) value = 0.01F + value / 1000;
        if (regime == Regime::constant_channels && i / e.positions % 3 == 0) value = 0;
        if (regime == Regime::constant_channels && i / e.positions % e.channels % 4 == 1) value = 7;
      }
      // Neighbouring channels get the same large part of x, and opposite weights.
      if (regime == Regime::correlated && i / e.positions % 2 == 1) {
        const float neighbour = tensor.values()[i - e.positions];
        if (name == "x") value = neighbour + value / 10;
        if (name == "0.weight" && !is_scale) value = -neighbour;
      }
      // The loss is a mean, and a gradient is seldom centred.
      if (name == "dy") value = (value + 0.25F) / (regime == Regime::tiny_gradient ? 4096 : 64);
      if (is_scale && regime == Regime::zero_scales && i % 2 == 0) value = 0;
      if (is_scale && regime == Regime::tiny_scales) value /= 1000;
      ++i;
    }
    tensor = tensor.to(dtype);
  }
  return inputs;
}

/// The length of a - b, and that of b.
std::pair<double, double> distance_and_length(const Tensor& a, const Tensor& b) {
  const auto found = a.values<double>();
  const auto expected = b.values<double>();
  double distance = 0;
  double length = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    distance += (found[i] - expected[i]) * (found[i] - expected[i]);
    length += expected[i] * expected[i];
  }
  return {std::sqrt(distance), std::sqrt(length)};
}

TEST(FoldedNorm, IsTheSameFunctionOnRandomGraphs) {
  const Device device("ref");
  const std::vector<std::string> frozen{"", "x", ".weight", ".bias", ""};
  int64_t merged = 0;
  for (int seed = 0; seed < 24; ++seed) {
    const std::string layers = random_bottlenecks(seed);
    SCOPED_TRACE(layers);
    GraphOptions options{.dtype = DType::f64, .frozen = frozen[seed % frozen.size()]};
    const Graph plain = training_graph(layers, {3, 8, 5, 6}, options);
    options.folds = true;
    options.recomputes = seed % 2 == 1;
    const Graph folded = training_graph(layers, {3, 8, 5, 6}, options);
    EXPECT_GE(std::ranges::count(folded.nodes, &conv_norm_op, &Node::op), 4);
    merged += std::ranges::count(folded.nodes, &norm_conv_grad_op, &Node::op);
    const Tensors inputs = inputs_for(plain, regimes[seed % std::size(regimes)], DType::f32, seed);
    const Tensors expected = run_graph(device, plain, inputs);
    const Tensors found = run_graph(device, folded, inputs);
    ASSERT_EQ(found.size(), expected.size());
    for (const auto& [name, tensor] : expected) {
      const auto [distance, length] = distance_and_length(found.at(name), tensor);
      // Some gradients, such as that of a bias before a norm, are nothing but rounding noise.
      EXPECT_LE(distance, 1e-9 * (length + 0.1)) << name;
    }
  }
  EXPECT_GT(merged, 20);
}

class FoldedNormIn16Bits : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || !device().is_gpu()) return;
    if (std::ranges::count(Internals::backend(device())->rewrites(), Rewrite::conv_norm) == 0) {
      GTEST_SKIP() << "this GPU doesn't fold norms";
    }
  }

  /// For each result, the relative errors against float32 without folding and with it.
  std::map<std::string, std::pair<double, double>> errors(const std::string& layers,
                                                          const Shape& input, DType dtype,
                                                          Regime regime, int seed) const {
    const Graph exact = training_graph(layers, input, {});
    const Tensors inputs = inputs_for(exact, regime, dtype, seed);
    const auto run = [&](bool folds) {
      return run_graph(device(), training_graph(layers, input, {dtype, folds}), inputs);
    };
    const Tensors plain = run(false);
    const Tensors folded = run(true);
    std::map<std::string, std::pair<double, double>> result;
    for (const auto& [name, expected] : run_graph(device(), exact, inputs)) {
      const auto [distance, length] = distance_and_length(plain.at(name), expected);
      result[name] = {distance / length,
                      distance_and_length(folded.at(name), expected).first / length};
    }
    return result;
  }

  /// Without an activation, no value crosses a kink, so each result can be held to one rounding.
  void expect_as_exact(const std::string& layers, const Shape& input, DType dtype,
                       Regime regime) const {
    const double rounding = dtype == DType::f16 ? 0x1p-11 : 0x1p-8;
    for (const auto& [name, error] : errors(layers, input, dtype, regime, 0)) {
      EXPECT_LE(error.second, std::max(error.first, rounding))
          << name << " in regime " << static_cast<int>(regime);
    }
  }
};

TEST_P(FoldedNormIn16Bits, IsAsExactAsTheTwoLayers) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (const Regime regime : regimes) {
      expect_as_exact(normalized(48, "a"), {4, 24, 7, 7}, dtype, regime);
      expect_as_exact(projected(16), {4, 48, 7, 7}, dtype, regime);
    }
  }
}

// A GPU's blocks then take many steps each, and their sums are long.
TEST_P(FoldedNormIn16Bits, IsAsExactOverManyRows) {
  if (!device().is_gpu()) GTEST_SKIP() << "too large for the reference loops";
  for (const Regime regime : {Regime::large_mean, Regime::constant_channels}) {
    expect_as_exact(normalized(48, "a"), {32, 24, 56, 55}, DType::f16, regime);
    expect_as_exact(normalized(200, "a"), {27, 136, 28, 27}, DType::f16, regime);
    expect_as_exact(projected(24), {21, 144, 56, 55}, DType::f16, regime);
  }
}

// Chance decides which values cross a kink, so only the mean over many graphs can be compared.
TEST_P(FoldedNormIn16Bits, IsAsExactOnRandomGraphs) {
  const Shape input = device().is_gpu() ? Shape{8, 8, 15, 14} : Shape{3, 8, 5, 6};
  for (const DType dtype : {DType::f16, DType::bf16}) {
    std::map<std::string, double> mean_log_ratio;
    constexpr int seeds = 16;
    for (int seed = 0; seed < seeds; ++seed) {
      auto found =
          errors(random_bottlenecks(seed), input, dtype, regimes[seed % std::size(regimes)], seed);
      for (const char* name : {"y", "dx", "0.weight:gradient", "c3.running_var:pending"}) {
        mean_log_ratio[name] += std::log(found.at(name).second / found.at(name).first) / seeds;
      }
    }
    for (const auto& [name, log_ratio] : mean_log_ratio) EXPECT_LT(log_ratio, 0) << name;
  }
}

TEST_P(FoldedNormIn16Bits, PassesAnOverflowOnToEveryGradient) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  for (const std::string& layers : {normalized(32, "a"), projected(8)}) {
    const Graph graph = training_graph(layers, {2, 16, 9, 9}, {DType::f16, true});
    for (const std::string source : {"x", "dy"}) {
      for (const float value : {INFINITY, -INFINITY, NAN}) {
        Tensors inputs = random_inputs(graph, 0);
        inputs[source].values()[100] = value;
        for (const auto& [name, result] : run_graph(device(), graph, inputs)) {
          const bool depends = name == "dx" || name.ends_with("weight:gradient") ||
                               (source == "x" && name.ends_with(":pending"));
          EXPECT_FALSE(depends && std::ranges::all_of(result.values<double>(), is_finite))
              << name << " with " << value << " in " << source;
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, FoldedNormIn16Bits, testing::Values("ref", "cuda"), by_device);

class FoldedNormKernels : public FoldedNormIn16Bits {
 protected:
  /// Runs the graph node by node, and checks every candidate for those that folding made.
  void check(const std::string& layers, const Shape& input, Regime regime = Regime::ordinary,
             const std::string& frozen = "") const {
    Executor executor(Internals::backend(device()));
    Executor reference(Internals::backend(Device("ref")));
    for (const DType dtype : {DType::f16, DType::bf16}) {
      const Graph graph = training_graph(layers, input, {dtype, true, false, frozen});
      const Tensors inputs = inputs_for(graph, regime, dtype, 1);
      std::map<ValueId, Tensor> values{{no_value, {}}};
      const auto tensors = [&](const std::vector<ValueId>& ids, std::size_t count) {
        std::vector<Tensor> result;
        for (const ValueId id : std::span(ids).first(count)) {
          if (!values.contains(id)) {
            const auto& [type, name] = graph.values[id];
            values[id] = inputs.contains(name) ? inputs.at(name).to(type.dtype, type.layout).clone()
                                               : Tensor(type.shape, type.dtype, type.layout);
          }
          result.push_back(values[id]);
        }
        return result;
      };
      for (const Node& node : graph.nodes) {
        const Problem problem = graph.problem(node);
        HostOperands operands{tensors(node.inputs, problem.inputs.size()),
                              tensors(node.outputs, problem.outputs.size())};
        const std::string name = fused_name(node);
        const bool is_new = name.starts_with("conv_norm") || name.starts_with("norm_conv") ||
                            name == "covariance" || name == "avg_pool" ||
                            name.find("mask") != std::string::npos;
        check_kernels(is_new ? executor : reference, problem, {.tuning = Tuning::quick}, operands,
                      NonFinite::same);
      }
    }
  }
};

TEST_P(FoldedNormKernels, MatchTheReferenceForEverySizeOfTile) {
  check(normalized(8, "a"), {3, 8, 2});
  check(normalized(96, "a") + ", relu6", {3, 16, 9, 11});
  check(normalized(144, "a", "kernel: 1", true) + ", relu", {2, 24, 13, 10});
  check(normalized(264, "a"), {2, 72, 9, 8});
  check(normalized(200, "a", "kernel: 1, stride: 2"), {2, 168, 13, 19});
  check(normalized(16, "a") + ", relu", {70, 8, 37, 39});
}

TEST_P(FoldedNormKernels, MatchTheReferenceForEveryDepthOfProjection) {
  check(projected(8), {3, 8, 2});
  check(projected(16, "relu6, "), {3, 32, 9, 11});
  check(projected(24, "relu6, "), {2, 144, 13, 10});
  check(projected(56, "relu, "), {2, 200, 9, 8});
  check(projected(96), {2, 360, 7, 5});
}

TEST_P(FoldedNormKernels, MatchTheReferenceOnHardInputs) {
  for (const Regime regime : regimes) {
    check(normalized(72, "a"), {2, 40, 11, 7}, regime);
    check(normalized(136, "a"), {2, 72, 11, 7}, regime);
    check(projected(16, "relu, "), {2, 40, 11, 7}, regime);
  }
}

TEST_P(FoldedNormKernels, MatchTheReferenceWithFrozenParameters) {
  for (const char* frozen : {"x", ".weight", ".bias"}) {
    check(normalized(32, "a", "kernel: 1", true), {2, 8, 5, 5}, Regime::ordinary, frozen);
    check(projected(8, "relu, "), {2, 32, 5, 5}, Regime::ordinary, frozen);
  }
}

TEST_P(FoldedNormKernels, MatchTheReferenceWithResidualsAndMasks) {
  const auto block = [](const std::string& name, const std::string& from, const std::string& keys) {
    return fmt::format(
        ", conv: {{channels: 40, {0}}}, {1}, add: {{from: [{2}1, {3}]}}, relu: {{name: {2}}}", keys,
        normalized(136, name + "1"), name, from);
  };
  check("scale: {factor: 1, name: s}" + block("a", "s", "kernel: 1") +
            block("b", "a", "kernel: 1") + block("c", "b", "kernel: [1, 3], padding: same"),
        {2, 136, 9, 8});
  for (const int stride : {1, 2}) {
    check(normalized(24, "a") + ", relu6, " + depthwise(24, "b", stride), {3, 8, 37, 10});
  }
}

INSTANTIATE_TEST_SUITE_P(On, FoldedNormKernels, testing::Values("cuda"), by_device);

}  // namespace
}  // namespace convolt::test
