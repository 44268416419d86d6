// Mistakes in a model file's `data` and `train` that show only beside the layers or the data.

#include "train/toy.hpp"

namespace convolt::test {
namespace {

constexpr const char* vectors = "input: [4]\nlayers: [linear: {features: 3}]\n";
constexpr const char* images = "input: [1, 2, 2]\nlayers: [flatten, linear: {features: 3}]\n";
constexpr const char* maps =
    "input: [1, 2, 2]\nlayers: [upsample, conv: {channels: 1, kernel: 1}]\n";

/// `rest` starts on line 3.
Model file(const char* layers, const std::string& rest) {
  return Model::parse(layers + rest, "net.yaml");
}

Dataset data_for(const Model& model) {
  Dataset data = toy_data(8);
  if (model.input().size() == 3) data.train.inputs = data.train.inputs.reshape({8, 1, 2, 2});
  if (model.recipe().loss == Loss::mse) {
    data = {.train = {data.train.inputs.to(DType::u8)}};
    data.train.targets = Tensor({8, 1, 4, 4});
  }
  data.test = data.train;
  return data;
}

testing::AssertionResult refused(const Model& model, std::string_view message) {
  return fails_with(ErrorCode::invalid_model, {message}, [&] {
    const Dataset data = data_for(model);
    Network network(complete(model, data), Device("ref"));
    train(network, data);
  });
}

TEST(LateMistakes, InAugmentationNameTheirLines) {
  EXPECT_TRUE(refused(file(vectors, "train:\n  augment: {flip: true}"),
                      "net.yaml:4: 'train.augment' needs images"));
  EXPECT_TRUE(refused(file(images, "train:\n  augment:\n    flip: true\n    shift: 2"),
                      "net.yaml:6: 'train.augment.shift' is 2"));
  EXPECT_TRUE(refused(file(images, "train:\n  test_augment:\n    shift: 3"),
                      "net.yaml:5: 'train.test_augment.shift' is 3"));
  EXPECT_TRUE(refused(file(images, "train:\n  augment:\n    resized_crop: [0.5, 1]"),
                      "net.yaml:5: 'resized_crop' needs images"));
  EXPECT_TRUE(refused(file(maps, "train:\n  loss: mse\n  augment: {resized_crop: [0.5, 1]}"),
                      "net.yaml:5: 'resized_crop' can't crop targets"));
  EXPECT_TRUE(refused(file(maps, "train:\n  loss: mse\n  augment: {shift: 1}"),
                      "net.yaml:5: 'flip', 'shift' and their kin move targets"));
  EXPECT_TRUE(refused(file(maps, "train:\n  loss: mse\n  test_augment: {flip: true}"),
                      "net.yaml:5: 'test_augment' can't average"));
}

TEST(LateMistakes, InClassWeightsNameTheirLines) {
  EXPECT_TRUE(refused(file(vectors, "train:\n  class_weights: [1, 2]"),
                      "net.yaml:4: 'train.class_weights' has 2 values"));
  EXPECT_TRUE(refused(file(vectors, "classes: [a, b, z]\ntrain:\n  class_weights: [1, 2, 3]"),
                      "net.yaml:5: 'class_weights' go by the model's classes"));
  EXPECT_TRUE(refused(
      file(vectors, "train:\n  class_weights: [1, 2, 3]").set({"layers.0.features=5"}),
      "net.yaml:4: 'train.class_weights' has 3 values; expected one for each of the 5 outputs"));
}

TEST(LateMistakes, InGroupsNameTheirLines) {
  EXPECT_TRUE(refused(file(vectors, "train:\n  groups:\n  - lr: 1\n  - lr: 2\n    match: head"),
                      "net.yaml:7: 'train.groups.1': no parameter matches 'head'"));
  EXPECT_TRUE(refused(file(vectors, "train:\n  groups: {kind: conv}"),
                      "net.yaml:4: 'train.groups.0': no parameter that it matches"));
}

TEST(LateMistakes, InTheMeanNameItsLine) {
  EXPECT_TRUE(refused(Model::parse("layers: [linear: {features: 3}]\ndata:\n  mean: [0.1, 0.2]"),
                      "model:3: 'mean'"));
}

TEST(LateMistakes, KeepTheirLinesWhenOtherKeysChange) {
  Model model = file(images, "train:\n  augment:\n    shift: 2\n  nesterov: true\n  momentum: 0.9");
  model.recipe().augment.flip = true;
  model.set({"train.lr=0.5"}).set({"train.augment.cutout=1"});
  EXPECT_TRUE(refused(model, "net.yaml:5: 'train.augment.shift' is 2"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"net.yaml:6: 'nesterov' needs"},
                         [&] { model.set({"train.momentum=0"}); }));
}

TEST(LateMistakes, BlameNoLineForAValueThatItDoesNotHold) {
  Model model = file(images, "train:\n  augment:\n    shift: 1");
  model.recipe().augment.shift = 2;
  EXPECT_TRUE(refused(model, "net.yaml: 'train.augment.shift' is 2"));
  EXPECT_TRUE(refused(model.set({"train.augment.shift=3"}),
                      "in 'train.augment.shift=3': 'train.augment.shift' is 3"));
}

}  // namespace
}  // namespace convolt::test
