// What comes along with a file of weights, and how much of it has to fit.

#include <numeric>

#include "convolt/network.hpp"
#include "formats/safetensors.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using Names = std::vector<std::string>;

Model net(const Names& changes = {}) {
  return Model::parse(R"(
input: [3, 4, 4]
classes: 3
blocks:
  unit: {layers: [conv: {channels: 4, kernel: 3, padding: 1, bias: false}, batch_norm, tanh]}
layers:
  - unit: {name: stem}
  - unit: {name: body, repeat: 2}
  - flatten
  - linear: {name: hidden, features: 5}
  - tanh
  - linear: {name: fc, features: classes}
train: {lr: 0.1, precision: f32})")
      .set(changes);
}

Tensor sawtooth(const Shape& shape) {
  Tensor values(shape);
  int i = 0;
  for (float& value : values.values()) value = static_cast<float>(++i * 37 % 23) / 10 - 0.7F;
  return values;
}

class LoadedWeights : public DeviceTest {
 protected:
  Network make(const Names& changes = {}) const {
    return Network(net(changes), device(), {.tuning = Tuning::off});
  }

  /// Of a network that has taken some steps, so that its statistics are its own.
  Network save(const Names& changes = {}) const {
    Network network = make(changes);
    for (int i = 0; i < 3; ++i) network.train_step(inputs, {0, 1, 2, 0});
    network.save_weights(file);
    return network;
  }

  TempDir dir;
  std::filesystem::path file = dir / "w.safetensors";
  Tensor inputs = sawtooth({4, 3, 4, 4});
};

TEST_P(LoadedWeights, BringTheirClassesAndPreprocessing) {
  Network source = save({"classes=[dog, cat, bird]",
                         "data={mean: 0.4, std: [0.1, 0.2, 0.3], crop: 0.5, background: black}"});
  const Tensor pixels = Tensor::from(std::vector<std::uint8_t>(48, 200), {1, 3, 4, 4});
  for (const char* classes : {"classes=3", "classes=[bird, cat, dog]", "classes=[x, y, z]"}) {
    Network network = make({classes, "data={mean: 0.9}"});
    network.predict(pixels);
    network.load_weights(file);
    EXPECT_EQ(network.model().class_names(), (Names{"dog", "cat", "bird"}));
    EXPECT_EQ(network.model().crop().crop, 0.5);
    EXPECT_EQ(network.model().crop().background, ImageFit::Rgb{});
    EXPECT_EQ(values_of(network.predict(pixels)), values_of(source.predict(pixels)));
  }

  Model model = net().follow_weights(file);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"'cat' is given as class 0", "as class 1"}, [&] {
    model.rename_classes({"cat", "dog", "bird"});
  }));
  Network renamed(model.rename_classes({"Hund", "cat", "Vogel"}).set_crop(1), device());
  renamed.load_weights(file);
  EXPECT_EQ(renamed.model().class_names()[0], "Hund");
  EXPECT_EQ(renamed.model().crop().crop, 1);
  Network reordered(model.set_class_names({"cat", "dog", "bird"}), device());
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"their order is dog, cat, bird"},
                         [&] { reordered.load_weights(file); }));
}

TEST_P(LoadedWeights, WithNumberedClassesTakeNamesByNumber) {
  save({"classes=['2', '0', '1']"});
  const Names expected{"two", "zero", "one"};
  EXPECT_EQ(net({"classes=[zero, one, two]"}).follow_weights(file).class_names(), expected);
  EXPECT_EQ(net().follow_weights(file).rename_classes({"zero", "one", "two"}).class_names(),
            expected);
}

TEST_P(LoadedWeights, MayDifferInTheHeadAlone) {
  save();
  const Names both{"hidden", "fc"};
  EXPECT_EQ(make().load_matching_weights(file).fresh_layers, Names{"fc"});
  EXPECT_EQ(make({"layers.hidden.features=6"}).load_matching_weights(file).fresh_layers, both);
  EXPECT_EQ(make({"layers.hidden.name=other"}).load_matching_weights(file).unused_tensors,
            (Names{"hidden.bias", "hidden.weight"}));
  for (const char* depth : {"layers.body.repeat=1", "layers.body.repeat=3"}) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_data,
                           {"outside its head", "--partial-weights", "body."},
                           [&] { make({depth}).load_matching_weights(file); }));
  }
  EXPECT_EQ(make({"layers.body.repeat=3"})
                .load_matching_weights(file, {.fresh_head = false, .partial = true})
                .fresh_layers,
            (Names{"body.2.0", "body.2.1"}));
}

TEST_P(LoadedWeights, MayHaveAWrappersPrefix) {
  Network source = save();
  TensorArchive wrapped;
  for (const auto& [name, tensor] : read_safetensors(file).tensors) {
    wrapped.tensors["_orig_mod.module." + name] = tensor;
  }
  write_safetensors(file, wrapped);
  Network network = make();
  network.load_weights(file);
  EXPECT_EQ(values_of(network.predict(inputs)), values_of(source.predict(inputs)));
}

TEST_P(LoadedWeights, SeeAGreyImageAsItsCopyInColour) {
  Network source = save();
  Network grey = make({"input=[1, 4, 4]"});
  EXPECT_EQ(grey.load_matching_weights(file).fresh_layers, Names{"fc"});
  const Tensor image = sawtooth({1, 1, 4, 4});
  Tensor colour({1, 3, 4, 4});
  for (int i = 0; i < 48; ++i) colour.values()[i] = image.values()[i % 16];
  EXPECT_LT(relative_error(values_of(grey.predict(image, "body")),
                           values_of(source.predict(colour, "body.1.2"))),
            1e-5);
}

TEST_P(LoadedWeights, KeepTheStatisticsOfAFrozenNorm) {
  Network source = save();
  const auto keeps_statistics = [&](const std::string& groups, bool loads) {
    Network network = make({"train.groups=" + groups});
    network.train_step(inputs, {0, 1, 2, 0});
    if (loads) network.load_weights(file);
    const Values before = values_of(network.parameter("body.0.1.running_mean"));
    const bool is_as_inference = relative_error(values_of(network.forward(inputs)),
                                                values_of(network.predict(inputs))) < 1e-5;
    network.train_step(inputs, {0, 1, 2, 0});
    const bool is_kept = values_of(network.parameter("body.0.1.running_mean")) == before;
    EXPECT_EQ(is_as_inference, is_kept);
    return is_kept;
  };
  EXPECT_TRUE(keeps_statistics("{match: [stem, body], frozen: true}", true));
  EXPECT_TRUE(keeps_statistics("{kind: [norm_weight, norm_bias], frozen: true}", true));
  EXPECT_FALSE(keeps_statistics("{kind: norm_weight, frozen: true}", true));
  EXPECT_FALSE(keeps_statistics("{match: [stem, body], frozen: true}", false));
}

TEST_P(LoadedWeights, GetGradientsThroughAFrozenNorm) {
  save();
  Network network = make({"train.groups={kind: [norm_weight, norm_bias], frozen: true}"});
  network.load_weights(file);
  const Tensor seed = sawtooth({4, 3});
  network.forward(inputs);
  network.backward_from(seed);
  const Tensor gradient = network.gradient("stem.0.weight");
  const Tensor start = network.parameter("stem.0.weight");
  const auto loss_at = [&](int place, float step) {
    Tensor moved = start.clone();
    moved.values()[place] += step;
    network.set_parameter("stem.0.weight", moved);
    const Values outputs = values_of(network.predict(inputs));
    return std::inner_product(outputs.begin(), outputs.end(), seed.values().begin(), 0.0);
  };
  for (const int place : {0, 50, 107}) {
    EXPECT_NEAR(gradient.values()[place], (loss_at(place, 0.01F) - loss_at(place, -0.01F)) / 0.02,
                1e-4);
  }
}

INSTANTIATE_TEST_SUITE_P(On, LoadedWeights, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
