#include <cmath>

#include "frontends/dump.hpp"
#include "frontends/yaml/recipe_keys.hpp"

namespace convolt::test {
namespace {

const std::string net = R"(classes: 10
layers:
  - conv: {name: stem.conv, channels: 32, kernel: [3, 5], padding: [[1, 1], [2, 2]], bias: false}
  - leaky_relu: {slope: 0.2}
  - max_pool: {kernel: 1, padding: same}
  - add: {from: [stem.conv, 2]}
  - flatten
  - linear: {features: classes}
train: {lr: 0.05})";

TEST(Builder, MakesWhatTheFileSays) {
  Model model({3, 8, 8}, 10);
  model.add("conv", {{"name", "stem.conv"},
                     {"channels", 32},
                     {"kernel", std::vector{3, 5}},
                     {"padding", {{1, 1}, {2, 2}}},
                     {"bias", false}});
  model.add("leaky_relu", {{"slope", 0.2}}).add("max_pool", {{"kernel", 1}, {"padding", "same"}});
  model.add("add", {{"from", {"stem.conv", "2"}}}).add("flatten");
  model.add("linear", {{"features", "classes"}});
  model.recipe().lr = 0.05;
  EXPECT_EQ(dump(model), dump(parse_net(net)));
  EXPECT_EQ(dump(Model::parse(model.to_yaml())), dump(model));
  EXPECT_EQ(Model::parse(model.to_yaml()).recipe().lr, 0.05);
}

TEST(Builder, AMistakeThrowsAtOnceAndChangesNothing) {
  Model model({4});
  model.add("relu", {{"name", "a"}});
  const auto refuses = [&](const char* type, const Settings& keys, std::string_view message) {
    return fails_with(ErrorCode::invalid_model, {"layer 1", message},
                      [&] { model.add(type, keys); });
  };
  EXPECT_TRUE(refuses("liner", {}, "did you mean 'linear'?"));
  EXPECT_TRUE(refuses("linear", {{"features", 0}}, "at least 1"));
  EXPECT_TRUE(refuses("dropout", {{"p", NAN}}, "from 0 to 1"));
  EXPECT_TRUE(refuses("dropout", {{"p", 0.1}, {"p", 0.2}}, "duplicate key 'p'"));
  EXPECT_TRUE(refuses("tanh", {{"name", "a"}}, "is taken"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"'input'"}, [&] { model.set_input({3, 0}); }));
  EXPECT_EQ(wiring(model.add("tanh")), (Lines{"a: relu(input)", "1: tanh(a)"}));
}

TEST(Builder, CopiesAreIndependent) {
  const Model original = parse_net(net);
  Model longer = original;
  Model narrower = original;
  longer.add("softmax");
  narrower.set_class_names({"cat", "dog"});
  EXPECT_EQ(dump(original), dump(parse_net(net)));
  EXPECT_EQ(wiring(longer).back(), "6: softmax(5)");
  EXPECT_EQ(layers_of(narrower).back().keys.integer("features"), 2);
}

TEST(Builder, WhatChangesByReferenceIsCheckedLater) {
  const auto refuses = [](const Recipe& recipe, std::string_view message) {
    return fails_with(ErrorCode::invalid_model, {message}, [&] { validate(recipe); });
  };
  EXPECT_NO_THROW(validate(Recipe()));
  EXPECT_TRUE(refuses({.batch = 0}, "'batch' must be a whole number of at least 1"));
  EXPECT_TRUE(refuses({.lr = NAN}, "'lr' must be a number"));
  EXPECT_TRUE(refuses({.milestones = std::vector(17, 1)}, "at most 16"));
  EXPECT_TRUE(refuses({.loss_scale = LossScaling{.backoff = 2}}, "'backoff'"));

  Model model = parse_net(net);
  model.normalization().mean = {0.5, 0.5};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"each channel"}, [&] { layers_of(model); }));
}

TEST(Overrides, BringBackADefaultThatIsInForceAlready) {
  Model model = parse_net(net);
  model.set({"train.clip_norm=", "train.loss_scale=", "train.class_weights="});
  EXPECT_EQ(model.to_yaml(), parse_net(net).to_yaml());
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_model, {"clip_norm"}, [&] { model.set({"train.clip_nrm="}); }));
}

TEST(Overrides, ReachAnyKey) {
  Model model = parse_net(net);
  model.set({"train.nesterov=true", "train.momentum=0.9", "train.lr=", "train.augment.shift=2",
             "train.loss_scale.initial=8", "input=[1,28,28]", "input.2=30", "classes=[a, b]",
             "data.mean=0.5", "layers.stem.conv.channels=16", "layers.1=gelu",
             "layers.2.max_pool.kernel=3", "layers.4.name=flat"});
  EXPECT_TRUE(model.recipe().nesterov);
  EXPECT_EQ(model.recipe().lr, Recipe().lr);
  EXPECT_EQ(model.recipe().augment.shift, 2);
  EXPECT_EQ(model.recipe().loss_scale.value_or(LossScaling()).initial, 8);
  EXPECT_EQ(model.input(), (Shape{1, 28, 30}));
  EXPECT_EQ(model.normalization().mean, std::vector{0.5});
  const std::vector<Layer> layers = layers_of(model);
  EXPECT_EQ(layers[0].keys.integer("channels"), 16);
  EXPECT_EQ(layers[0].origin, "net.yaml:3");
  EXPECT_EQ(layers[1].def->name, "gelu");
  EXPECT_EQ(layers[2].keys.integers("kernel"), Ints{3});
  EXPECT_EQ(layers[4].name, "flat");
  EXPECT_EQ(layers[5].keys.integer("features"), 2);
}

TEST(Overrides, AMistakeNamesTheAssignmentAndChangesNothing) {
  Model model = parse_net(net);
  const auto refuses = [&](const std::string& assignment, std::string_view message) {
    return fails_with(ErrorCode::invalid_model, {assignment, message}, [&] {
      model.set({"train.epochs=1", assignment});
    });
  };
  EXPECT_TRUE(refuses("train.lr", "expected KEY=VALUE"));
  EXPECT_TRUE(refuses("train.lr=0,05", "decimal point"));
  EXPECT_TRUE(refuses("train.epoch=2", "did you mean 'epochs'?"));
  EXPECT_TRUE(refuses("train.epoch=", "did you mean 'epochs'?"));
  EXPECT_TRUE(refuses("trian.lr=1", "did you mean 'train'?"));
  EXPECT_TRUE(refuses("train.lr.max=1", "'lr' is one value"));
  EXPECT_TRUE(refuses("layers.9.p=1", "has no entry '9'"));
  EXPECT_TRUE(refuses("input=[1,", "isn't closed"));
  EXPECT_EQ(model.to_yaml(), parse_net(net).to_yaml());
}

}  // namespace
}  // namespace convolt::test
