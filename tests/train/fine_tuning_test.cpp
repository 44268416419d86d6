#include <cmath>
#include <cstdlib>

#include "formats/safetensors.hpp"
#include "support/files.hpp"
#include "train/toy.hpp"

namespace convolt::test {
namespace {

std::vector<float> parameter_values(Network& network, const char* name) {
  const Tensor values = network.parameter(name);
  return {values.values().begin(), values.values().end()};
}

TEST(FineTuning, LeavesOutOnlyTheLayersThatDoNotFit) {
  const TempDir dir;
  Network source(toy_model({"train.seed=1"}), Device("ref"));
  source.save_weights(dir / "weights");

  Network target(toy_model({"classes=5"}), Device("ref"));
  const std::vector<float> head = parameter_values(target, "2.weight");
  EXPECT_EQ(target.load_matching_weights(dir / "weights").fresh_layers,
            std::vector<std::string>{"2"});
  EXPECT_EQ(parameter_values(target, "0.weight"), parameter_values(source, "0.weight"));
  EXPECT_EQ(parameter_values(target, "2.weight"), head);

  // The first layer's bias would fit, but goes with its weight.
  Network wider(toy_model({"input=[6]"}), Device("ref"));
  EXPECT_EQ(wider.load_matching_weights(dir / "weights", {.partial = true}).fresh_layers,
            (std::vector<std::string>{"0", "2"}));
  EXPECT_NE(parameter_values(wider, "0.bias"), parameter_values(source, "0.bias"));

  Network unrelated(toy_model({"layers.0.features=9"}), Device("ref"));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"fits no layer", "0.weight is f32 8x4"},
                         [&] { unrelated.load_matching_weights(dir / "weights"); }));
}

TEST(FineTuning, RefusesWeightsThatAreNotFinite) {
  const TempDir dir;
  Network network(toy_model(), Device("ref"));
  network.save_weights(dir / "weights");
  TensorArchive archive = read_safetensors(dir / "weights");
  Tensor& bias = archive.tensors.at("2.bias");
  bias = bias.clone();
  bias.values()[1] = NAN;
  write_safetensors(dir / "weights", archive);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"2.bias holds NaN"},
                         [&] { network.load_weights(dir / "weights"); }));
}

TEST(FineTuning, TakesWeightsInEachTypeOfFloat) {
  const TempDir dir;
  Network network(Model::parse("{input: [2], layers: [linear: {features: 1, bias: false}]}"),
                  Device("ref"));
  float value = 0;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    value += 0.25F;
    TensorArchive archive;
    archive.tensors["0.weight"] = Tensor::from<float>({value, -3}, {1, 2}).to(dtype);
    archive.tensors["0.num_batches_tracked"] = Tensor({}, DType::i64);
    write_safetensors(dir / "weights", archive);
    network.load_weights(dir / "weights");
    EXPECT_EQ(parameter_values(network, "0.weight"), (std::vector<float>{value, -3}));
  }
}

using Pretrained = DeviceTest;
INSTANTIATE_TEST_SUITE_P(On, Pretrained, testing::Values("cpu", "cuda"), by_device);

/// make_timm_logits.py has the same image, and fills the folder of weights.
TEST_P(Pretrained, ResNetsGiveTimmsLogits) {
  const char* folder = std::getenv("CONVOLT_TIMM_WEIGHTS");
  if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "CONVOLT_TIMM_WEIGHTS is not set";
  Tensor image({1, 3, 224, 224}, DType::u8);
  for (int i = 0; i < image.size(); ++i) {
    const int c = i / (224 * 224);
    const int y = i / 224 % 224;
    const int x = i % 224;
    image.values<std::uint8_t>()[i] = (x * x / (16 + 8 * c) + x * y / 32 + 3 * y) % 256;
  }
  const TensorArchive expected =
      read_safetensors(source_dir() / "tests/train/timm_logits.safetensors");
  for (const std::string name : {"resnet18", "resnet50"}) {
    Network network(
        Model::load(source_dir() / "models" / (name + ".yaml")).set({"train.precision=f32"}),
        device(), {.tuning = Tuning::off});
    network.load_weights(std::filesystem::path(folder) / (name + ".safetensors"));
    const Tensor logits = network.predict(image);
    for (int i = 0; i < 1000; ++i) {
      ASSERT_NEAR(logits.values()[i], expected.tensors.at(name).values()[i], 1e-3) << name << i;
    }
  }
}

}  // namespace
}  // namespace convolt::test
