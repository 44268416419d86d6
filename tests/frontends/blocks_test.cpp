#include "frontends/dump.hpp"

namespace convolt::test {
namespace {

const std::string blocks = R"(blocks:
  unit:
    params: {width, wide: 2 * width, skip: true}
    layers:
      - linear: {name: fc, features: wide}
      - relu
      - add: {if: skip, from: [1, input]}
)";

std::vector<std::int64_t> features(const Model& model) {
  std::vector<std::int64_t> result;
  for (const Layer& layer : layers_of(model)) {
    if (layer.keys.has("features")) result.push_back(layer.keys.integer("features"));
  }
  return result;
}

TEST(Blocks, NamedRepeatsAreNumberedUnderTheirName) {
  const Model model = parse_net(blocks + R"(layers:
  - unit: {name: stage, repeat: 2, width: 4, first: {skip: false, wide: 3}}
  - add: {from: [stage, stage.0, stage.0.fc]})");
  EXPECT_EQ(wiring(model), (Lines{"stage.0.fc: linear(input)", "stage.0.1: relu(stage.0.fc)",
                                  "stage.1.fc: linear(stage.0.1)", "stage.1.1: relu(stage.1.fc)",
                                  "stage.1.2: add(stage.1.1, stage.0.1)",
                                  "1: add(stage.1.2, stage.0.1, stage.0.fc)"}));
  EXPECT_EQ(features(model), (Shape{3, 8}));
}

TEST(Blocks, HideALayerOfTheirName) {
  const Model model = parse_net("blocks: {relu: {layers: [tanh]}}\nlayers: [relu]");
  EXPECT_EQ(wiring(model), (Lines{"0.0: tanh(input)"}));
}

TEST(Blocks, UnnamedRepeatsTakeAPositionEachAndLayersLeftOutTakeNone) {
  const Model model = parse_net(R"(layers:
  - relu: {repeat: 2}
  - gelu: {if: false}
  - silu: {repeat: 0, name: none, from: 0}
  - tanh
  - add: {from: [none, 1, 2]})");
  EXPECT_EQ(wiring(model),
            (Lines{"0: relu(input)", "1: relu(0)", "2: tanh(0)", "3: add(0, 1, 2)"}));
}

TEST(Blocks, ParametersCarryListsAndWords) {
  const Model model = parse_net(R"(blocks:
  pool: {params: {k, pad: same}, layers: [max_pool: {kernel: k, padding: pad}]}
  outer: {params: {side: 3}, layers: [pool: {k: [side, side + 2]}]}
layers: [outer])");
  const Layer layer = layers_of(model).at(0);
  EXPECT_EQ(layer.name, "0.0.0");
  EXPECT_EQ(layer.keys.integers("kernel"), (Ints{3, 5}));
  EXPECT_EQ(layer.keys.text("padding"), "same");
}

TEST(Blocks, ExpressionsFollowTheRulesOfArithmetic) {
  const Model model = parse_net(R"(classes: 10
layers:
  - linear: {features: 2 + 3 * classes}
  - linear: {features: (2 + 3) * classes}
  - linear: {features: 40 / classes / 2 - -1}
  - linear: {features: classes - 4 - 1}
  - linear: {features: 1, if: classes >= 10}
  - linear: {features: 2, if: classes > 10}
  - linear: {features: 3, if: classes <= 9}
  - linear: {features: 4, if: classes < 11}
  - linear: {features: 5, if: classes != 2 * 5}
  - linear: {features: 6, if: classes == 2 * 5})");
  EXPECT_EQ(features(model), (Shape{32, 50, 3, 5, 1, 4, 6}));
  EXPECT_EQ(dump(Model::parse(model.to_yaml())), dump(model));
}

TEST(Blocks, MistakesAreNamed) {
  const auto use = [](const std::string& entry) { return blocks + "layers:\n  - " + entry; };
  expect_refused({
      {use("unti"), "net.yaml:9", "did you mean 'unit'?"},
      {use("unit"), "net.yaml:9", "unit needs the key 'width'"},
      {use("unit: {widht: 1}"), "net.yaml:9", "did you mean 'width'?"},
      {use("unit: {width: 1, wide: 0}"), "net.yaml:9", "'features' must be a whole number"},
      {use("unit: {width: 1, first: {wide: 1}}"), "net.yaml:9", "'first' needs 'repeat'"},
      {use("unit: {width: 2 * clases}"), "net.yaml:9", "did you mean 'classes'?"},
      {use("unit: {width: (2 * 3}"), "net.yaml:9", "a ')' is missing"},
      {use("unit: {width: 2 * 3 4}"), "net.yaml:9", "an operator is missing"},
      {use("unit: {width: 1 / 0}"), "net.yaml:9", "isn't finite"},
      {use("unit: {width: many}"), "net.yaml:3", "width isn't a number"},
      {"blocks: {a: {params: {name: 1}, layers: [tanh]}}", "net.yaml:1", "can't be called 'name'"},
      {"blocks: {unused: {layers: [tahn]}}", "net.yaml:1", "did you mean 'tanh'?"},
      {"blocks: {a: {layers: [relu: {from: top}]}}\nlayers: [relu: {name: top}, a]", "net.yaml:1",
       "no layer above in this block is called 'top'"},
      {"layers: [relu, tanh: {if: false, from: input}]", "net.yaml:1", "nothing reads '0'"},
  });
}

TEST(Blocks, ExpansionIsBounded) {
  expect_refused({
      {"blocks: {a: {layers: [a]}}\nlayers: [a]", "net.yaml:1", "does 'a' use itself?"},
      {"blocks: {a: {layers: [relu: {repeat: 999}]}}\nlayers: [a: {repeat: 999}]", "net.yaml:1",
       "limit of 10000"},
      {"blocks: {a: {layers: [relu: {if: no}]}, b: {layers: [a: {repeat: 999}]}}\n"
       "layers: [b: {repeat: 999}]",
       "net.yaml:1", "limit of 50000"},
      {"blocks: {a: {params: {x: [1, 2, 3, 4, 5]}, layers: [relu]}}\nlayers: [a: {repeat: 9999}]",
       "net.yaml:2", "limit of 50000"},
      {"blocks: {a: {params: {x: 1}, layers: [a: {x: [x, x, x, x]}]}}\nlayers: [a]", "net.yaml:1",
       "limit of 256"},
  });
}

}  // namespace
}  // namespace convolt::test
