// Models with several inputs and outputs, and layers that share parameters.

#include <fmt/core.h>

#include <algorithm>
#include "convolt/predictor.hpp"
#include "convolt/training.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

constexpr const char* shared_blocks = R"(
train: {precision: f32, lr: 0.5}
blocks:
  tower: {layers: [conv: {channels: 4, kernel: 3}, batch_norm, tanh, flatten]}
)";

/// Two towers, with `keys` for the second.
Model pair_with(const std::string& keys) {
  return Model::parse(fmt::format(R"({}
inputs: {{left: [2, 4, 4], right: [2, 4, 4]}}
layers:
  - tower: {{name: a, from: left}}
  - tower: {{name: b, from: right, {}}}
  - concat: {{name: both, from: [a, b]}}
  - linear: {{name: head, features: 3}}
outputs: {{scores: head, features: both}})",
                                  shared_blocks, keys));
}

/// The same with its two inputs as the halves of one, and its two outputs side by side.
Model single() {
  return Model::parse(fmt::format(R"({}
input: [4, 4, 4]
layers:
  - split: {{name: halves, parts: 2}}
  - tower: {{name: a, from: halves.0}}
  - tower: {{name: b, from: halves.1}}
  - concat: {{name: both, from: [a, b]}}
  - linear: {{name: head, features: 3}}
  - concat: {{from: [head, both]}})",
                                  shared_blocks));
}

Tensor noise(const Shape& shape, int seed) {
  return uniform(shape, -1, 1, Random(seed, RandomUse::filler));
}

/// Along axis 1.
Tensor side_by_side(const Tensor& a, const Tensor& b) {
  Shape shape = a.shape();
  shape[1] += b.shape()[1];
  Values values;
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (const Tensor* part : {&a, &b})
      std::ranges::copy(values_of(part->rows(n, 1)), std::back_inserter(values));
  }
  return Tensor::from(values, shape);
}

testing::AssertionResult near(const Tensor& a, const Tensor& b) {
  const double error = relative_error(values_of(a), values_of(b));
  return error < 1e-4 ? testing::AssertionSuccess() : testing::AssertionFailure() << error;
}

class Ports : public DeviceTest {
 protected:
  Network make(const Model& model) const {
    return Network(model, device(), {.tuning = Tuning::off});
  }

  const NamedTensors inputs{{"left", noise({5, 2, 4, 4}, 1)}, {"right", noise({5, 2, 4, 4}, 2)}};
  const NamedTensors gradients{{"scores", noise({5, 3}, 3)}, {"features", noise({5, 32}, 4)}};
};

TEST_P(Ports, GiveTheValuesAndGradientsOfOneJoinedInputAndOutput) {
  Network named = make(pair_with(""));
  Network joined = make(single());
  const Tensor input = side_by_side(inputs.at("left"), inputs.at("right"));
  const auto agree = [](const NamedTensors& outputs, const Tensor& expected) {
    return near(side_by_side(outputs.at("scores"), outputs.at("features")), expected);
  };
  EXPECT_TRUE(agree(named.run(inputs), joined.predict(input)));

  // The second time, the features have no part in the loss.
  for (const Tensor& of_features : {gradients.at("features"), Tensor()}) {
    EXPECT_TRUE(agree(named.forward(inputs), joined.forward(input)));
    named.backward_from(of_features.empty() ? NamedTensors{{"scores", gradients.at("scores")}}
                                            : gradients);
    joined.backward_from(
        side_by_side(gradients.at("scores"), of_features.empty() ? Tensor({5, 32}) : of_features));
    EXPECT_LT(relative_error(all_values(named, true), all_values(joined, true)), 1e-4);
    EXPECT_TRUE(near(side_by_side(named.input_gradient("left"), named.input_gradient("right")),
                     joined.input_gradient()));
    named.update();
    joined.update();
  }
  EXPECT_TRUE(agree(named.run(inputs), joined.predict(input)));
}

TEST_P(Ports, ShareParametersWhoseGradientIsTheSumOfTheTwins) {
  Network shared = make(pair_with("share: a"));
  Network twins = make(pair_with(""));
  std::vector<std::string> names;
  for (const ParameterInfo& info : shared.parameters()) {
    names.push_back(info.name);
    twins.set_parameter(info.name, shared.parameter(info.name));
    if (info.name[0] == 'a')
      twins.set_parameter('b' + info.name.substr(1), shared.parameter(info.name));
  }
  EXPECT_EQ(names, (std::vector<std::string>{"a.0.weight", "a.0.bias", "a.1.weight", "a.1.bias",
                                             "a.1.running_mean", "a.1.running_var", "head.weight",
                                             "head.bias"}));
  EXPECT_TRUE(near(shared.run(inputs).at("scores"), twins.run(inputs).at("scores")));

  for (Network* network : {&shared, &twins}) {
    network->forward(inputs);
    network->backward_from(gradients);
  }
  for (const std::string part : {".0.weight", ".1.weight", ".1.bias"}) {
    Tensor sum = twins.gradient("a" + part);
    std::ranges::transform(sum.values(), values_of(twins.gradient("b" + part)),
                           sum.values().begin(), std::plus());
    EXPECT_TRUE(near(shared.gradient("a" + part), sum)) << part;
  }

  // As in PyTorch, each use moves the running statistics in turn.
  shared.update();
  twins.update();
  Tensor mean = twins.parameter("b.1.running_mean");
  std::ranges::transform(mean.values(), values_of(twins.parameter("a.1.running_mean")),
                         mean.values().begin(),
                         [](float second, float first) { return 0.9F * first + second; });
  EXPECT_TRUE(near(shared.parameter("a.1.running_mean"), mean));
}

TEST_P(Ports, UpdateSharedStatisticsInTheModelsOrderWhenFused) {
  const Model model = Model::parse(R"(
inputs: {x: [1], y: [1]}
layers: [batch_norm: {name: a, from: x}, batch_norm: {name: b, from: y, share: a},
         add: {from: [b, a]}]
train: {precision: f32})");
  Network network = make(model);
  network.backward_from(network.forward(
      {{"x", Tensor::from<float>({9, 11}, {2, 1})}, {"y", Tensor::from<float>({-1, 1}, {2, 1})}}));
  network.update();
  EXPECT_NEAR(network.parameter("a.running_mean").values()[0], 0.9, 1e-6);
}

TEST_P(Ports, MayGiveAnInputOfIndicesBack) {
  Network network = make(Model::parse(R"(
inputs: {words: [3]}
layers: [embedding: {name: table, count: 9, features: 2}]
outputs: {vectors: table, ids: words})"));
  const NamedTensors found = network.run({{"words", Tensor::from<int32_t>({7, 0, 2}, {1, 3})}});
  EXPECT_EQ(values_of(found.at("ids")), (Values{7, 0, 2}));
}

TEST_P(Ports, AreSavedAndServed) {
  const TempDir dir;
  Network network = make(pair_with("share: a"));
  network.save(dir / "pair");
  const Predictor predictor = Predictor::load(dir / "pair", device(), {.max_batch = 2});
  EXPECT_EQ(predictor.inputs().at(1).name, "right");
  EXPECT_EQ(predictor.outputs().at(1).shape, Shape{32});
  const NamedTensors served = predictor.run(inputs);
  ASSERT_EQ(served.size(), 2U);
  for (const auto& [name, expected] : network.run(inputs))
    EXPECT_TRUE(near(served.at(name), expected));
}

TEST_P(Ports, MayIncludeAnInputThatNothingReads) {
  Model model;
  model.add_input("x", {2})
      .add_input("unused", {3})
      .add("scale", {{"factor", 2}, {"name", "twice"}});
  model.add_output("y", "twice").add_output("same", "x").recipe().precision = Precision::f32;
  Network network = make(Model::parse(model.to_yaml()));
  const NamedTensors given{{"x", Tensor::from<float>({1, 2}, {1, 2})}, {"unused", Tensor({1, 3})}};
  EXPECT_EQ(values_of(network.run(given).at("y")), (Values{2, 4}));
  EXPECT_EQ(values_of(network.forward(given).at("same")), (Values{1, 2}));
  network.backward_from({{"y", given.at("x")}, {"same", given.at("x")}});
  EXPECT_EQ(values_of(network.input_gradient("x")), (Values{3, 6}));
  EXPECT_EQ(values_of(network.input_gradient("unused")), (Values{0, 0, 0}));
}

TEST_P(Ports, SayWhatIsWrongWithACall) {
  Network network = make(pair_with(""));
  const Tensor left = inputs.at("left");
  const auto refuses = [](const char* message, const auto& call) {
    return fails_with(ErrorCode::invalid_argument, {message}, call);
  };
  EXPECT_TRUE(refuses("'right' is missing", [&] { network.run({{"left", left}}); }));
  EXPECT_TRUE(refuses("no input 'rigth'", [&] { network.run({{"left", left}, {"rigth", left}}); }));
  EXPECT_TRUE(refuses("'right' has 2 examples", [&] {
    network.run({{"left", left}, {"right", left.rows(0, 2)}});
  }));
  EXPECT_TRUE(refuses("for 'right' have the shape 5x3", [&] {
    network.run({{"left", left}, {"right", Tensor({5, 3})}});
  }));
  EXPECT_TRUE(refuses("use predict", [&] {
    network.run({{"left", left}, {"right", left.to(DType::u8)}});
  }));
  EXPECT_TRUE(refuses("scores, features", [&] { network.predict(left); }));
  EXPECT_TRUE(refuses("left, right", [&] { network.predict(left, "head"); }));
  network.forward(inputs);
  EXPECT_TRUE(refuses("by their names", [&] { network.backward_from(gradients.at("scores")); }));
  EXPECT_TRUE(refuses("no output 'score'", [&] { network.backward_from({{"score", left}}); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"2 inputs and 2 outputs"}, [&] {
    network.backward({0, 1, 2, 0, 1});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"2 inputs and 2 outputs"},
                         [&] { train(network, {}); }));
}

INSTANTIATE_TEST_SUITE_P(On, Ports, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
