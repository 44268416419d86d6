// What the augmentations do to the images that a step trains on, and to their answers.

#include <cmath>
#include <numbers>
#include <set>

#include "session/values.hpp"
#include "train/toy.hpp"

namespace convolt::test {
namespace {

class Augmenting : public NetworkOnDevice {
 protected:
  static constexpr int side = 9;
  static constexpr int seeds = 12;

  static Model augmented(const std::string& layers, const std::string& augment, int seed) {
    return Model::parse("layers: [" + layers + "]\ntrain: {loss: mse, precision: f32, augment: {" +
                        augment + "}, seed: " + std::to_string(seed) + "}");
  }

  /// One step from weights of 0 toward an answer of 1 leaves the augmented image in them.
  std::vector<float> seen(const Tensor& image, const std::string& augment, int seed) const {
    Model model = augmented("flatten, linear: {name: w, features: 1, bias: false}", augment, seed);
    model.set_input(without_batch(image.shape()))
        .set({"train.epochs=1", "train.batch=1", "train.lr=0.5", "train.momentum=0",
              "train.schedule=constant"});
    if (image.dtype() == DType::u8) model.normalization() = {{0.5}, {1 / 255.0}};
    Network network = make(model);
    network.set_parameter("w.weight", Tensor({1, image.size()}));
    train(network, {.train = {.inputs = image, .targets = Tensor::from<float>({1}, {1, 1})}});
    return all_weights(network);
  }

  /// Each pixel holds its row.
  static Tensor rows() {
    Tensor image({1, 1, side, side});
    for (int i = 0; float& value : image.values())
      value = std::floor(static_cast<float>(i++) / side);
    return image;
  }

  /// The length of its gradient in the middle, and the angle in degrees.
  static std::pair<double, double> slope_of(const std::vector<float>& image) {
    const int middle = side * side / 2;
    const double across = image[middle + 1] - image[middle];
    const double down = image[middle + side] - image[middle];
    return {std::hypot(across, down), std::atan2(across, down) * 180 / std::numbers::pi};
  }

  /// Of layers that give the `targets` from inputs that aren't augmented.
  double loss_of(const std::string& layers, const std::string& augment, const Tensor& inputs,
                 const Tensor& targets) const {
    Model model = augmented(layers + "prelu", augment, 1)
                      .set({"train.epochs=6", "train.batch=5", "train.lr=0"});
    Network network = make(model.set_input(without_batch(inputs.shape())));
    double sum = 0;
    for (const EpochResult& epoch :
         train(network, {.train = {.inputs = inputs, .targets = targets}}).epochs)
      sum += epoch.train_loss;
    return sum;
  }
};

TEST_P(Augmenting, TurnsSomeImagesUpsideDown) {
  std::set<std::vector<float>> found;
  for (int seed = 0; seed < seeds; ++seed) found.insert(seen(rows(), "vertical_flip: true", seed));
  const std::vector<float> upright = values_of(rows());
  EXPECT_EQ(found, (std::set{upright, {upright.rbegin(), upright.rend()}}));
}

TEST_P(Augmenting, RotatesAboutTheMiddleEitherWay) {
  std::set<double> angles;
  for (int seed = 0; seed < seeds; ++seed) {
    const std::vector<float> image = seen(rows(), "rotate: 40", seed);
    EXPECT_NEAR(image[side * side / 2], 4, 1e-4);
    EXPECT_NEAR(slope_of(image).first, 1, 1e-4);
    angles.insert(slope_of(image).second);
  }
  EXPECT_NEAR(*angles.begin(), -25, 15);
  EXPECT_NEAR(*angles.rbegin(), 25, 15);
}

TEST_P(Augmenting, ZoomsWithinItsLimits) {
  std::set<double> zooms;
  for (int seed = 0; seed < seeds; ++seed)
    zooms.insert(1 / slope_of(seen(rows(), "scale: [0.8, 2]", seed)).first);
  EXPECT_NEAR(*zooms.begin(), 0.95, 0.15);
  EXPECT_NEAR(*zooms.rbegin(), 1.75, 0.25);
}

TEST_P(Augmenting, ChangesEachPropertyOfAColourAlone) {
  // Two pixels: an orange and a grey.
  const Tensor image = Tensor::from<std::uint8_t>({160, 90, 120, 90, 80, 90}, {1, 3, 1, 2});
  const auto pixels = [&](const std::string& key) {
    std::vector<float> values = seen(image, "color: {" + key + ": 0.4}", 3);
    for (float& value : values) value += 127.5F;
    return values;
  };
  const std::vector<float> lit = pixels("brightness");
  EXPECT_GT(std::abs(lit[0] - 160), 1);
  EXPECT_NEAR(lit[0] / 160, lit[5] / 90, 1e-4);
  const std::vector<float> stark = pixels("contrast");
  EXPECT_GT(std::abs(stark[0] - 160), 1);
  EXPECT_NEAR((stark[0] - 127.5) / 32.5, (stark[5] - 127.5) / -37.5, 1e-4);
  for (const char* key : {"saturation", "hue"}) {
    const std::vector<float> tinted = pixels(key);
    EXPECT_GT(std::abs(tinted[4] - 80), 1) << key;
    EXPECT_LT(relative_error({tinted[1], tinted[3], tinted[5]}, {90, 90, 90}), 1e-5) << key;
  }
}

TEST_P(Augmenting, MovesAndMixesMapsAsItDoesTheirImages) {
  const Tensor images = uniform({7, 4, 6, 8}, 1, 2, Random(1, RandomUse::filler));
  const char* all =
      "flip: true, vertical_flip: true, shift: 2, rotate: 90, scale: [0.5, 2], mixup: 1, cutmix: 1";
  EXPECT_LT(loss_of("", all, images, images), 1e-9);
}

TEST_P(Augmenting, MixesAnswersByTheShareOfEachImage) {
  const Tensor levels = uniform({7, 1}, 1, 9, Random(1, RandomUse::filler));
  Tensor plain({7, 1, 6, 8});
  for (int i = 0; float& value : plain.values()) value = levels.values()[i++ / 48];
  Tensor squares = levels.clone();
  for (float& value : squares.values()) value *= value;
  const std::string mean = "global_avg_pool, flatten, ";
  const std::string square = mean + "relu: {name: m}, mul: {from: [m, m]}, ";
  EXPECT_LT(loss_of(square, "flip: true", plain, squares), 1e-6);
  for (const char* mixing : {"mixup: 1", "cutmix: 1"}) {
    EXPECT_LT(loss_of(mean, mixing, plain, levels), 1e-9) << mixing;
    EXPECT_GT(loss_of(square, mixing, plain, squares), 1) << mixing;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Augmenting, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
