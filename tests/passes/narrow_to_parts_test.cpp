#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ops/nn/linear.hpp"
#include "session/step/step_graph.hpp"

namespace convolt {
namespace {

/// How many of the input's 12 tokens each linear layer computes in a training step.
Ints computed_tokens(const std::string& layers) {
  StepSpec spec = StepSpec::of(Model::parse(fmt::format("input: [8, 12]\nlayers: [{}]", layers)));
  spec.target.rewrites = {Rewrite::attention, Rewrite::narrowing};
  const Graph graph = manual_graph(spec, {{DType::f32, {2, 8, 12}}});
  Ints tokens;
  for (const Node& node : graph.nodes) {
    if (node.op == &linear_op) tokens.push_back(graph.type(node.output()).extents().positions);
  }
  return tokens;
}

const std::string per_token = "linear: {name: each, features: 8, per_position: true}, ";

TEST(NarrowToParts, ReachesBackToTheLastAttention) {
  const std::string block =
      "attention: {name: mixed, heads: 2}, add: {name: middle, from: [mixed, input]}, "
      "layer_norm, " +
      per_token + "gelu, drop_path: {name: kept, p: 0.1}, add: {from: [kept, middle]}, ";
  EXPECT_EQ(computed_tokens(block + "first_token"), (Ints{12, 1, 1}));
}

TEST(NarrowToParts, TakesAnyPartOfAtMostHalf) {
  const std::string split = per_token + "split: {name: s, axis: 2, sizes: [2, 3, 7]}, ";
  EXPECT_EQ(computed_tokens(split + "relu: {from: s.1}"), Ints{3});
  EXPECT_EQ(computed_tokens(split + "relu: {from: s.2}"), Ints{12});
}

TEST(NarrowToParts, LeavesWhatAnotherNodeReads) {
  const std::string split = per_token + "split: {name: s, axis: 2, sizes: [1, 1, 10]}, ";
  EXPECT_EQ(computed_tokens(split + "add: {from: [s.0, s.1]}"), Ints{12});
  EXPECT_EQ(computed_tokens(split + "mul: {from: [each, s.0]}"), Ints{12});
}

TEST(NarrowToParts, StopsWherePositionsDiffer) {
  EXPECT_EQ(computed_tokens(per_token + "dropout, first_token"), Ints{12});
  EXPECT_EQ(computed_tokens(per_token + "batch_norm, first_token"), Ints{12});
  EXPECT_EQ(computed_tokens(per_token + "class_token, first_token"), Ints{12});
}

}  // namespace
}  // namespace convolt
