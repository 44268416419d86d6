// Layers whose parameters aren't called LAYER.weight and LAYER.bias.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "session/values.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

Model transformer(int blocks, int seed) {
  return Model::parse(fmt::format(R"(
input: [4, 3]
blocks: {{block: {{layers: [attention: {{name: attn, heads: 2}},
                          layer_scale: {{name: gamma, factor: 0.5}}]}}}}
layers: [class_token: {{name: state}}, block: {{name: blocks, repeat: {}}}, first_token,
         linear: {{name: head, features: 2}}]
train: {{seed: {}}})",
                                  blocks, seed));
}

TEST(WeightNames, LoadAsFarAsTheyFit) {
  const TempDir dir;
  Network shallow(transformer(1, 1), Device("ref"));
  shallow.save_weights(dir / "shallow.safetensors");
  Network deep(transformer(2, 2), Device("ref"));
  const WeightsMatch match = deep.load_matching_weights(dir / "shallow.safetensors",
                                                        {.fresh_head = false, .partial = true});
  EXPECT_EQ(match.fresh_layers, (std::vector<std::string>{"blocks.1.attn", "blocks.1.gamma"}));
  for (const char* name : {"state", "blocks.0.attn.qkv.weight", "blocks.0.gamma", "head.bias"})
    EXPECT_EQ(values_of(deep.parameter(name)), values_of(shallow.parameter(name))) << name;
}

TEST(WeightNames, NeverMeetThoseOfAProgram) {
  const Model model = transformer(1, 1);
  Network network(model, Device("ref"));
  const Values before = values_of(network.parameter("state"));
  EXPECT_GT(network.train_step(random_batch(model, 2), std::vector{0, 1}), 0);
  EXPECT_NE(values_of(network.parameter("state")), before);
  for (const char* name : {"':state'", "a.weight"}) {
    const std::string layers =
        fmt::format("[linear: {{name: a, features: 2}}, layer_scale: {{name: {}}}]", name);
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"parameter"}, [&] {
      Network(Model::parse("input: [2]\nlayers: " + layers), Device("ref"));
    }));
  }
}

}  // namespace
}  // namespace convolt::test
