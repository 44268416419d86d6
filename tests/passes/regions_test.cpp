#include "passes/regions.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ir/formula.hpp"
#include "session/step/step_graph.hpp"

namespace convolt {
namespace {

/// The nodes that have a formula in one segment of a training step.
std::vector<std::string> regions(const std::string& layers, Segment segment) {
  StepSpec spec = StepSpec::of(Model::parse(fmt::format("input: [8, 6, 6]\nlayers: [{}]", layers)));
  spec.target.rewrites = {Rewrite::regions};
  const Graph graph = manual_graph(spec, {{DType::f32, {2, 8, 6, 6}}});
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.segment == segment && graph.problem(node).formula()) names.push_back(fused_name(node));
  }
  return names;
}

using Names = std::vector<std::string>;

const std::string named_conv = "conv: {name: c, channels: 8, kernel: 1, bias: false}, ";

TEST(Regions, JoinAChainOfElementWiseLayers) {
  const std::string chain = named_conv + "hardswish, scale: {factor: 2}, mish";
  EXPECT_EQ(regions(chain, Segment::forward), Names{"hardswish+scale+mish"});
  EXPECT_EQ(regions(chain, Segment::backward), Names{"mish_grad+scale+hardswish_grad"});
}

TEST(Regions, JoinALayerNormWithItsResidual) {
  const std::string block =
      named_conv +
      "layer_scale: {name: s}, add: {name: sum, from: [s, input]}, layer_norm, conv: {name: d, "
      "channels: 8, kernel: 1, bias: false}, add: {from: [d, sum]}";
  EXPECT_EQ(regions(block, Segment::forward), (Names{"layer_scale+add+layer_norm", "add"}));
  EXPECT_EQ(regions(block, Segment::backward), Names{"layer_norm_grad+add+layer_scale_grad"});
}

TEST(Regions, PassOverASqueezeAndExcitationTwiceEachWay) {
  const std::string block = named_conv +
                            "silu: {name: x}, global_avg_pool, conv: {name: gate, channels: 8, "
                            "kernel: 1, bias: false}, mul: {from: [x, gate]}";
  EXPECT_EQ(regions(block, Segment::forward), (Names{"silu+avg_pool", "multiply"}));
  const Names backward = regions(block, Segment::backward);
  ASSERT_EQ(backward.size(), 2U);
  EXPECT_EQ(backward[0], "multiply");
  EXPECT_TRUE(backward[1].ends_with("+add+silu_grad")) << backward[1];
}

TEST(Regions, SumABiasGradientWhereItsTermsAreMade) {
  EXPECT_EQ(regions("conv: {channels: 8, kernel: 1}, gelu", Segment::backward),
            Names{"gelu_grad+per_channel_sum"});
}

TEST(Regions, EndAtASumThatIsReadAgain) {
  EXPECT_EQ(regions("global_avg_pool: {name: mean}, mul: {from: [input, mean]}", Segment::forward),
            (Names{"avg_pool", "multiply"}));
}

TEST(Regions, StayWithinALimit) {
  const Names names = regions("mish: {repeat: 200}", Segment::forward);
  EXPECT_GT(names.size(), 1U);
  EXPECT_LT(names.size(), 20U);
}

}  // namespace
}  // namespace convolt
