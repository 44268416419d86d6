#include "passes/fusion.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ops/nn/conv_pool.hpp"
#include "session/step/step_graph.hpp"

namespace convolt {
namespace {

const std::vector<Rewrite> all_rules{
    Rewrite::passed_bits,   Rewrite::activation,         Rewrite::norm_residual,
    Rewrite::conv_residual, Rewrite::fold_batch_norm,    Rewrite::gradient_sum,
    Rewrite::conv_pool,     Rewrite::conv_sums,          Rewrite::conv_norm,
    Rewrite::gradient_mask, Rewrite::norm_conv_grad,     Rewrite::expansion,
    Rewrite::product_pair,  Rewrite::activated_data_grad};

Graph graph_of(const std::string& layers, bool training, DType dtype = DType::f32,
               int64_t batch = 2) {
  StepSpec spec = StepSpec::of(Model::parse(fmt::format("input: [8, 6, 6]\nlayers: [{}]", layers)));
  spec.target.rewrites = all_rules;
  spec.target.dtype = dtype;
  const TensorType examples{DType::f32, {batch, 8, 6, 6}};
  return training
             ? manual_graph(spec, {examples})
             : inference_graph(*spec.module, spec.target, {examples}, spec.module->output_values());
}

/// The layers' nodes in one segment.
std::string names(const Graph& graph, Segment segment = Segment::forward) {
  std::string text;
  for (const Node& node : graph.nodes) {
    if (node.segment != segment || node.layer.empty()) continue;
    text += (text.empty() ? "" : " ") + fused_name(node);
  }
  return text;
}

const std::string conv = "conv: {channels: 8, kernel: 1}, ";
const std::string residual_block =
    "conv: {channels: 8, kernel: 1, bias: false}, batch_norm: {name: b}, add: {from: [input, b]}, "
    "relu";

TEST(Rewrite, PutsBiasActivationAndPoolingIntoTheConvolution) {
  EXPECT_EQ(names(graph_of(conv + "relu, max_pool: {kernel: 2}", true)), "conv_pool+bias+relu");
  EXPECT_EQ(names(graph_of(conv + "max_pool: {kernel: 2}, tanh", true)), "conv_pool+bias+tanh");
}

TEST(Rewrite, LeavesOutTheEdgesThatNoPoolingReads) {
  const auto side = [](const std::string& conv_keys, const std::string& pool_keys) {
    const Graph graph =
        graph_of("conv: {channels: 8, " + conv_keys + "}, max_pool: {" + pool_keys + "}", false);
    const Node& node = *std::ranges::find(graph.nodes, &conv_pool_op, &Node::op);
    return Convolution::of(graph.problem(node)).y.shape[3];
  };
  EXPECT_EQ(side("kernel: 2, padding: 1", "kernel: 2"), 6);
  EXPECT_EQ(side("kernel: 2, padding: 1", "kernel: 2, ceil: true"), 7);
  EXPECT_EQ(side("kernel: 3, padding: 1", "kernel: 4"), 5);  // The padding can't be negative.
  EXPECT_EQ(side("kernel: 2, padding: 2, stride: 2", "kernel: 2"), 4);
}

TEST(Rewrite, KeepsAnActivationThatFallsBeforeTheMaximum) {
  EXPECT_EQ(names(graph_of(conv + "gelu, max_pool: {kernel: 2}", false)),
            "conv+bias+gelu max_pool");
}

TEST(Rewrite, KeepsTheInputOfAnActivationWhoseGradientNeedsIt) {
  EXPECT_EQ(names(graph_of(conv + "gelu", true)), "conv+bias gelu");
  EXPECT_EQ(names(graph_of("batch_norm, gelu", true)), "batch_norm+gelu");
}

TEST(Rewrite, KeepsAValueThatIsReadTwice) {
  const Graph graph = graph_of(
      "conv: {channels: 8, kernel: 1, name: a}, relu: {name: b}, concat: {from: [a, b]}", false);
  EXPECT_EQ(names(graph), "conv+bias relu concat");
}

TEST(Rewrite, FoldsAResidualBlockIntoOneConvolutionInInference) {
  const Graph graph = graph_of(residual_block, false);
  EXPECT_EQ(names(graph), "conv+bias+add+relu");
  EXPECT_EQ(names(graph, Segment::setup), "fold_batch_norm");
}

TEST(Rewrite, NeverStoresALargeExpansionInInference) {
  const std::string block =
      "conv: {channels: 48, kernel: 1}, batch_norm, silu, conv: {channels: 48, groups: 48, kernel: "
      "3}, batch_norm, relu6";
  EXPECT_EQ(names(graph_of(block, false, DType::f16, 4096)), "expand_depthwise+relu6");
  EXPECT_EQ(names(graph_of(block, false, DType::f16)), "conv+bias+silu conv+bias+relu6");
  EXPECT_EQ(names(graph_of(block, false, DType::f32, 4096)), "conv+bias+silu conv+bias+relu6");
}

TEST(Rewrite, NarrowsAWideResultBeforeItReachesMemory) {
  const auto to = [](int channels, const char* keys = "") {
    return fmt::format("conv: {{channels: {}, kernel: 1{}}}, ", channels, keys);
  };
  const std::string start = to(32) + "tanh: {name: x}, ";
  const Graph perceptron =
      graph_of(start + to(128) + "gelu, " + to(32) + "relu", false, DType::f16, 4096);
  EXPECT_EQ(names(perceptron), "conv+bias+tanh product_pair+gelu");
  const std::string blocks = start + to(128, ", name: a") + to(128, ", name: b, from: x") +
                             "add: {from: [a, b]}, relu: {name: wide}, " + to(32, ", name: c") +
                             "concat: {from: [wide, c]}";
  EXPECT_EQ(names(graph_of(blocks, false, DType::f16, 4096)),
            "conv+bias+tanh product_pair+relu concat");
  EXPECT_EQ(names(graph_of(blocks, false, DType::f16)).find("pair"), std::string::npos);
}

TEST(Rewrite, TakesSumsFromAConvolutionOnlyIn16Bits) {
  EXPECT_EQ(names(graph_of(residual_block, true)), "conv batch_norm+add+relu");
  EXPECT_EQ(names(graph_of(residual_block, true, DType::f16)), "conv+sums batch_norm+add+relu");
  EXPECT_EQ(names(graph_of(conv + "batch_norm", true, DType::f16)), "conv+bias batch_norm");
}

TEST(Rewrite, SumsTwoGradientsInsideBatchNorms) {
  const Graph graph = graph_of("batch_norm: {name: a}, tanh: {name: b}, add: {from: [a, b]}", true);
  EXPECT_EQ(names(graph, Segment::backward), "tanh_grad batch_norm_grad");
}

/// A training graph that is large enough for folded norms to pay.
Graph large_graph_of(const std::string& layers, DType dtype = DType::f16) {
  return graph_of(layers, true, dtype, 20000);
}

const std::string widening = "conv: {channels: 64, kernel: 1, bias: false}, batch_norm";

TEST(Rewrite, FoldsANormThroughAConvolutionOnlyWhereThatSavesBytes) {
  EXPECT_EQ(names(large_graph_of(widening + ", relu6")), "covariance conv_norm+relu6");
  EXPECT_EQ(names(large_graph_of(widening, DType::bf16)), "covariance conv_norm");
  EXPECT_EQ(names(graph_of(widening, true, DType::f16)), "conv+sums batch_norm");
  EXPECT_EQ(names(large_graph_of(widening + ", conv: {channels: 16, kernel: 1}, batch_norm")),
            "covariance conv_norm conv+bias batch_norm");
}

TEST(Rewrite, FoldsANormOnlyWhereThatIsTheSameFunction) {
  EXPECT_EQ(names(large_graph_of(widening, DType::f32)), "conv batch_norm");
  EXPECT_EQ(names(large_graph_of(widening + ", tanh")), "conv+sums batch_norm+tanh");
  for (const char* keys : {"kernel: 3", "kernel: 1, padding: 1", "kernel: 1, groups: 2"}) {
    EXPECT_EQ(names(large_graph_of(fmt::format("conv: {{channels: 64, {}}}, batch_norm", keys))),
              "conv+bias batch_norm");
  }
  EXPECT_EQ(names(large_graph_of("conv: {channels: 64, kernel: 1}, relu, batch_norm")),
            "conv+bias+relu batch_norm");
  EXPECT_EQ(names(large_graph_of("conv: {channels: 64, kernel: 1, name: a}, "
                                 "batch_norm: {name: b}, add: {from: [a, b]}")),
            "conv+bias batch_norm+add");
}

TEST(Rewrite, MasksAFoldedNormsGradientInTheConvolutionThatMakesIt) {
  const Graph graph = large_graph_of(widening + ", relu: {name: a}, " + conv + widening +
                                     ": {name: b}, add: {from: [a, b]}, relu");
  EXPECT_EQ(names(graph), "covariance conv_norm+relu conv+bias covariance conv_norm+add+relu");
  EXPECT_EQ(names(graph, Segment::backward),
            "masked_sum covariance conv_norm_grad per_channel_sum conv_weight_grad "
            "masked_data_grad+add covariance conv_norm_grad");
}

TEST(Rewrite, TakesOnlyTinyDataGradientsThroughAnActivation) {
  const std::string layers = conv + "tanh, conv: {channels: 8, kernel: 3, bias: false}";
  const auto backward = [&](int64_t batch) {
    return names(graph_of(layers, true, DType::f32, batch), Segment::backward);
  };
  EXPECT_EQ(backward(2),
            "conv_weight_grad activated_conv_data_grad+tanh per_channel_sum conv_weight_grad");
  EXPECT_EQ(backward(200),
            "conv_weight_grad conv_data_grad tanh_grad+per_channel_sum conv_weight_grad");
}

TEST(Rewrite, MergesTheGradientsOfANormAndANarrowingConvolution) {
  const auto backward = [](const std::string& layers, DType dtype = DType::f16) {
    const std::string wide = "concat: {from: [input, input, input, input], name: wide}, ";
    const std::string all = names(large_graph_of(wide + layers, dtype), Segment::backward);
    return all.substr(0, all.find(" slice"));
  };
  const std::string narrowing = "conv: {channels: 8, kernel: 1, bias: false}";
  EXPECT_EQ(backward("batch_norm, relu6, " + narrowing), "norm_conv_grad+relu6");
  EXPECT_EQ(backward("batch_norm, " + narrowing, DType::f32),
            "conv_weight_grad conv_data_grad batch_norm_grad");
  EXPECT_EQ(backward("batch_norm, gelu, " + narrowing),
            "conv_weight_grad conv_data_grad batch_norm_grad+gelu");
  EXPECT_EQ(backward("batch_norm, conv: {channels: 32, kernel: 1, bias: false}"),
            "conv_weight_grad conv_data_grad batch_norm_grad");
  // What the convolution reads is then more than the norm's input can give again.
  EXPECT_EQ(backward("batch_norm: {name: a}, add: {from: [wide, a]}, relu, " + narrowing),
            "conv_weight_grad conv_data_grad batch_norm_grad+relu");
}

}  // namespace
}  // namespace convolt
