// The rewrites that only a GPU asks for, on every device: padded channels, norms as formulas, and
// formulas that are computed again in their readers.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "convolt/network.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ir/formula.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_norm.hpp"
#include "ops/nn/norm_conv_grad.hpp"
#include "ops/tensor/pad_or_crop.hpp"
#include "ops/tensor/resample.hpp"
#include "ops/training_graph.hpp"
#include "runtime/backend.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

const Shape input{3, 5, 8, 8};

/// Blocks with odd widths, through some of which padding can't be carried.
std::string random_layers(int seed) {
  const Random random(seed, RandomUse::filler);
  int draws = 0;
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size(), random.at(draws++).word[0])];
  };
  const auto activation = [&] { return pick({"silu", "tanh", "mish", "gelu", "elu", "sigmoid"}); };
  std::string text;
  for (int block = 0; block < 3; ++block) {
    const int width = pick({1, 6, 8, 11, 31, 119});
    text += fmt::format(
        "{}: {{channels: {}, kernel: {}, padding: same, bias: false}}, batch_norm, {}: {{name: "
        "x{}}}, ",
        pick({"conv", "conv", "conv_transpose"}), width, pick({1, 3}), activation(), block);
    const char* rest = pick(
        {"global_avg_pool, conv: {{channels: 3, kernel: 1}}, silu, conv: {{channels: {0}, kernel: "
         "1}}, sigmoid: {{name: g{1}}}, mul: {{from: [x{1}, g{1}]}}",
         "conv: {{channels: 1, kernel: 1}}, sigmoid: {{name: g{1}}}, mul: {{from: [x{1}, g{1}]}}",
         "conv: {{channels: {0}, groups: {0}, kernel: 3, padding: 1}}, layer_scale: {{name: "
         "g{1}}}, add: {{from: [x{1}, g{1}]}}",
         "linear: {{features: {0}, per_position: true, bias: false}}, batch_norm: {{name: g{1}}}, "
         "add: {{from: [x{1}, g{1}]}}, prelu",
         "max_pool: {{kernel: 2}}, upsample: {{name: g{1}}}, concat: {{from: [x{1}, g{1}]}}",
         "softmax", "dropout: {{p: 0.3}}",
         "pad: {{padding: 1}}, resize: {{scale: 0.8, mode: linear}}", "group_norm: {{groups: 1}}",
         "conv: {{channels: 12, kernel: 1}}, group_norm: {{groups: 4}}, silu",
         "group_norm: {{groups: {0}}}",
         "scale: {{factor: 2}}, avg_pool: {{kernel: 3, stride: 1, padding: 1}}"});
    text += fmt::format(fmt::runtime(rest), width, block) + ", ";
  }
  return text + "conv: {channels: 7, kernel: 1}";
}

/// Of all results together, since some gradients are nothing but rounding.
double distance(const Tensors& found, const Tensors& expected) {
  double errors = 0;
  double squares = 0;
  for (const auto& [name, tensor] : expected) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const double value = tensor.values<double>()[i];
      errors += std::pow(found.at(name).values<double>()[i] - value, 2);
      squares += value * value;
    }
  }
  return std::sqrt(errors / squares);
}

using RewrittenGraphs = DeviceTest;

TEST_P(RewrittenGraphs, GiveThePlainOnesResults) {
  for (int seed = 0; seed < 24; ++seed) {
    const std::string layers = random_layers(seed);
    SCOPED_TRACE(layers);
    const Graph plain = training_graph(layers, input, {});
    const Tensors inputs = random_inputs(plain, seed);
    const Tensors expected = run_graph(Device("ref"), plain, inputs);
    const GraphOptions options{.recomputes = seed % 3 == 0,
                               .pads = seed % 4 != 0,
                               .joins = seed % 4 != 1,
                               .merges_activations = seed % 5 != 0};
    const Tensors found = run_graph(device(), training_graph(layers, input, options), inputs);
    EXPECT_EQ(found.size(), expected.size());
    EXPECT_LT(distance(found, expected), 1e-4);
  }
}

TEST_P(RewrittenGraphs, TakeTinyDataGradientsThroughEveryActivation) {
  for (const char* activation : {"relu", "relu6", "leaky_relu", "elu", "elu: {alpha: -1}", "tanh",
                                 "sigmoid", "gelu", "silu"}) {
    const std::string layers = fmt::format(
        "conv: {{channels: 6, kernel: 3}}, {0}, conv: {{channels: 4, kernel: 3, stride: 2, groups: "
        "2, padding: 1}}, {0}, "
        "linear: {{features: 5, per_position: true}}, flatten, linear: {{features: 9}}, {0}, "
        "linear: {{features: 3}}",
        activation);
    SCOPED_TRACE(layers);
    const Graph plain = training_graph(layers, input, {});
    const Tensors inputs = random_inputs(plain, 0);
    const Tensors expected = run_graph(Device("ref"), plain, inputs);
    const Graph merged = training_graph(layers, input, {.merges_activations = true});
    EXPECT_EQ(std::ranges::count(merged.nodes, &activation_grad_op, &Node::op), 0);
    EXPECT_LT(distance(run_graph(device(), merged, inputs), expected), 1e-5);

    // In 16 bits, the reference gets the same graph, so that both round alike before a kink.
    const Graph narrow =
        training_graph(layers, input, {.dtype = DType::f16, .merges_activations = true});
    EXPECT_LT(
        distance(run_graph(device(), narrow, inputs), run_graph(Device("ref"), narrow, inputs)),
        5e-3);
  }
}

// Both round the attention weights and their gradients to 16 bits before they multiply by them.
TEST_P(RewrittenGraphs, AttendAsExactlyAsPlainProductsDo) {
  const std::vector<Rewrite> rules = Internals::backend(device())->rewrites();
  if (device().is_gpu() && !includes(rules, Rewrite::tensor_core_attention))
    GTEST_SKIP() << "no fused attention";
  for (const char* layers : {"attention: {heads: 1}", "attention: {heads: 2}"}) {
    const Shape tokens{2, 128, 197};
    const Graph exact = training_graph(layers, tokens, {});
    Tensors inputs = random_inputs(exact, 0);
    for (auto& [name, tensor] : inputs) {
      for (float& value : tensor.values()) value *= tensor.shape().size() == 2 ? 0.25F : 1;
      tensor = tensor.to(DType::bf16);
    }
    const Tensors expected = run_graph(Device("ref"), exact, inputs);
    for (const DType dtype : {DType::f16, DType::bf16}) {
      const Graph plain =
          training_graph(layers, tokens, {.dtype = dtype, .expands_attention = true});
      const Graph fused = training_graph(layers, tokens, {.dtype = dtype});
      EXPECT_LT(distance(run_graph(device(), fused, inputs), expected),
                1.25 * distance(run_graph(Device("ref"), plain, inputs), expected));
    }
  }
}

// Only a large batch joins convolutions.
TEST_P(RewrittenGraphs, PredictALargeBatchAsSmallOnes) {
  if (!device().is_gpu()) GTEST_SKIP() << "only a GPU joins them";
  Network network(Model::parse(R"(
input: [3, 30, 27]
layers:
  - conv: {channels: 32, kernel: 3, padding: 1, name: x}
  - conv: {channels: 128, kernel: 1, name: shortcut}
  - conv: {channels: 64, kernel: 3, padding: 1, from: x}
  - conv: {channels: 128, kernel: 1}
  - batch_norm: {name: branch}
  - add: {from: [branch, shortcut]}
  - relu: {name: wide}
  - conv: {channels: 32, kernel: 1}
  - conv: {channels: 128, kernel: 1}
  - silu
  - conv: {channels: 128, groups: 128, kernel: 3, padding: 1}
  - relu6: {name: mixed}
  - add: {from: [mixed, wide]}
  - linear: {features: 192, per_position: true}
  - gelu
  - linear: {features: 32, per_position: true}
)"),
                  device(), {.tuning = Tuning::off});
  const Tensor x = uniform({100, 3, 30, 27}, -2, 2, Random(0, RandomUse::filler));
  const Tensor all = network.predict(x).to(DType::f64);
  for (const int64_t first : {0, 98}) {
    const Tensor few = network.predict(x.rows(first, 2)).to(DType::f64);
    EXPECT_LT(distance({{"y", all.rows(first, 2)}}, {{"y", few}}), 2e-3);
  }
}

INSTANTIATE_TEST_SUITE_P(On, RewrittenGraphs, testing::Values("ref", "cuda"), by_device);

TEST(PaddedChannels, AreCarriedFromProductToProduct) {
  const Graph graph = training_graph(
      "conv: {channels: 45, kernel: 3}, batch_norm, relu, max_pool: {kernel: 2}, conv: {channels: "
      "91, "
      "kernel: 1}, hardswish, conv: {channels: 8, kernel: 1}",
      {2, 3, 8, 8}, {.pads = true});
  Ints widths;
  for (const Node& node : graph.nodes) {
    if (node.op == &conv_op) widths.push_back(graph.type(node.output()).shape[1]);
    if (node.op != &pad_or_crop_op) continue;
    EXPECT_TRUE(graph.values[node.input()].is_bound() || graph.values[node.output()].is_bound())
        << "only parameters are copied";
  }
  EXPECT_EQ(widths, (Ints{48, 96, 8}));
}

TEST(PaddedChannels, AreCroppedBeforeAGreatEnlargement) {
  for (const auto& [scale, channels] : {std::pair(2, 24), std::pair(8, 21)}) {
    const Graph graph = training_graph(
        fmt::format("conv: {{channels: 21, kernel: 1}}, resize: {{scale: {}, mode: linear}}",
                    scale),
        {2, 8, 4, 4}, {.pads = true});
    const auto resize = std::ranges::find(graph.nodes, &resample_op, &Node::op);
    ASSERT_NE(resize, graph.nodes.end());
    EXPECT_EQ(graph.type(resize->output()).shape[1], channels);
  }
}

TEST(PaddedChannels, GetTheirGradientsFromNormsThatAreFoldedOrMerged) {
  const std::string layers =
      "conv: {channels: 30, kernel: 3, bias: false}, batch_norm, relu, conv: {channels: 11, "
      "kernel: 1}, "
      "conv: {channels: 45, kernel: 1, bias: false}, batch_norm";
  const Graph plain = training_graph(layers, input, {});
  const Graph padded = training_graph(layers, input, {.folds = true, .pads = true});
  for (const OpDef* op : {&conv_norm_op, &norm_conv_grad_op})
    EXPECT_EQ(std::ranges::count(padded.nodes, op, &Node::op), 1);
  const Tensors inputs = random_inputs(plain, 0);
  EXPECT_LT(
      distance(run_graph(Device("ref"), padded, inputs), run_graph(Device("ref"), plain, inputs)),
      1e-4);
}

TEST(InlinedFormulas, LeaveASqueezeAndExcitationOneTensorToWriteEachWay) {
  const Shape shape{2, 8, 6, 6};
  const Graph graph = training_graph(
      "batch_norm, silu: {name: x}, global_avg_pool, conv: {name: gate, channels: 8, kernel: 1}, "
      "mul: {from: [x, gate]}",
      shape, {.joins = true});
  const auto written = std::ranges::count_if(graph.nodes, [&](const Node& node) {
    return graph.problem(node).formula() && graph.type(node.output()).shape == shape;
  });
  EXPECT_EQ(written, 2) << to_string(graph);
}

}  // namespace
}  // namespace convolt::test
