#include <cmath>

#include "convolt/evaluation.hpp"
#include "convolt/files.hpp"
#include "convolt/training.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using Segmenting = DeviceTest;

/// Dark, grey and light pixels, whose class is their brightness.
Examples shades(int64_t count, int seed) {
  Examples examples{.inputs = uniform({count, 1, 6, 8}, 0, 2.99F, Random(seed, RandomUse::filler))};
  examples.targets = examples.inputs.clone().reshape({count, 6, 8});
  for (float& value : examples.targets.values()) value = std::floor(value);
  for (float& value : examples.inputs.values()) value = std::floor(value) - 1;
  return examples;
}

Model pixel_model(const std::string& train = "") {
  return Model::parse("task: segment\nlayers: [conv: {channels: classes, kernel: 1}]\ntrain: {" +
                      train + "}");
}

TEST_P(Segmenting, HasPyTorchsLossAndGradient) {
  Network network(Model::parse(R"(
task: segment
input: [3, 1, 2]
layers: [scale: {factor: 1}]
train: {precision: f32, label_smoothing: 0.1})"),
                  device());
  network.forward(Tensor::from<float>({1, 0, 2, -1, 4, 3, 0, 90, 0, 0, 0, -90}, {2, 3, 1, 2}));
  EXPECT_NEAR(network.backward(Tensor::from<int32_t>({0, 2, 1, 0}, {2, 1, 2})), 3.358586, 1e-5);
  EXPECT_LT(relative_error(
                values_of(network.input_gradient()),
                {-0.2228308F, 0.003319822F, 0.02021547F, -0.004046377F, 0.2026154F, 0.0007265546F,
                 0.075F, 0.01666667F, -0.15F, -0.008333333F, 0.075F, -0.008333333F}),
            1e-5);
}

// The values are from make_pixel_losses.py.
TEST_P(Segmenting, AddsPyTorchsDiceToAWeightedLoss) {
  Network network(Model::parse(R"(
task: segment
input: [3, 1, 3]
layers: [scale: {factor: 1}]
train: {precision: f32, class_weights: [1, 4, 2], dice: 0.5})"),
                  device());
  const Tensor logits =
      Tensor::from<float>({1, 0, 2, 2, -1, 0, 4, 3, 1, 0, 2, 0, 0, 1, 3, -2, 0, 1}, {2, 3, 1, 3});
  network.forward(logits);
  EXPECT_NEAR(network.backward(Tensor::from<int32_t>({0, 2, 2, 1, 255, 0}, {2, 1, 3})), 1.595181,
              1e-5);
  EXPECT_LT(
      relative_error(values_of(network.input_gradient()),
                     {-0.1020443F, 0.0113896F, 0.1409538F, 0.0103307F, 0.0041315F, 0.0187686F,
                      0.0917136F, -0.0155211F, -0.1597225F, 0.2073812F, 0.0000000F, -0.1030517F,
                      -0.2351554F, 0.0000000F, 0.0929705F, 0.0277742F, 0.0000000F, 0.0100812F}),
      1e-5);

  network.forward(logits);
  EXPECT_EQ(network.backward(Tensor::from(std::vector(6, 255), {2, 1, 3})), 0);
  EXPECT_EQ(values_of(network.input_gradient()), std::vector<float>(18));
}

TEST_P(Segmenting, LearnsWithMasksThatMoveWithTheirImages) {
  const Dataset data{.train = shades(32, 1), .test = shades(8, 2)};
  const Model model =
      complete(pixel_model("epochs: 12, batch: 8, lr: 2, augment: {flip: true, shift: 2}"), data);
  EXPECT_EQ(model.class_count(), 3);
  EXPECT_EQ(Model::parse(model.to_yaml()).task(), "segment");
  Network network(model, device());
  train(network, data);
  EXPECT_EQ(evaluate(network, data.test).accuracy, 1);
  const Tensor mask = network.infer(data.test.inputs).at(7).mask;
  EXPECT_EQ(mask.shape(), (Shape{6, 8}));
  EXPECT_EQ(values_of(mask.to(DType::f32)), values_of(data.test.targets.rows(7, 1)));
}

INSTANTIATE_TEST_SUITE_P(On, Segmenting, testing::Values("ref", "cpu", "cuda"), by_device);

TEST(Segment, RefusesMasksThatAreNoClassNumbers) {
  const auto with_value = [](float value) {
    Dataset data{.train = shades(4, 1)};
    data.train.targets.values()[50] = value;
    return [=] {
      Network network(complete(pixel_model("epochs: 1"), data), Device("ref"));
      train(network, data);
    };
  };
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_data, {"example 1 has the value 0.5"}, with_value(0.5F)));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"has the value -1"}, with_value(-1)));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"numbered 0, 1, 2"}, with_value(128)));
  EXPECT_NO_THROW(with_value(255)());
  const Dataset labelled{.train = {.inputs = shades(2, 1).inputs, .labels = {0, 1}}};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"train_y.npy"},
                         [&] { complete(pixel_model(), labelled); }));
}

TEST(Segment, RefusesACropThatWouldLeaveTheMasksBehind) {
  const TempDir dir;
  const Examples examples = shades(20, 1);
  save_npy(dir / "train_x.npy",
           uniform({20, 1, 6, 8}, 0, 255, Random(1, RandomUse::filler)).to(DType::u8));
  save_npy(dir / "train_y.npy", examples.targets);
  Model model = pixel_model();
  EXPECT_EQ(Dataset::load(dir / "", data_options(model)).train.size(), 18);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"data.crop"},
                         [&] { Dataset::load(dir / "", data_options(model.set_crop(0.8))); }));
}

}  // namespace
}  // namespace convolt::test
