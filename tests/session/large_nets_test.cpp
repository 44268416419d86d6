// Whole nets at sizes at which a GPU takes the kernels and rewrites that small tests never reach.

#include <gtest/gtest.h>

#include <map>

#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

constexpr int64_t large_batch = 24;

struct Outcome {
  std::map<std::string, Values> gradients;  ///< Of the products' weights.
  Values predictions;
};

Outcome outcome_of(Model model, const Device& device, Precision precision, bool fuse) {
  model.set({"train.optimizer=sgd", "train.lr=1e-12", "train.schedule=constant", "train.warmup=0"});
  model.recipe().precision = precision;
  model.recipe().loss_scale = LossScaling{.initial = 64};
  Network network(model, device, {.tuning = Tuning::off, .fuse = fuse});
  // ConvNeXt's blocks start with a factor so small that nothing of them would show.
  for (const ParameterInfo& info : network.parameters()) {
    if (info.name.ends_with("gamma"))
      network.set_parameter(info.name, uniform(info.shape, 0.2, 0.5, Random(2, RandomUse::filler)));
  }
  const Tensor inputs = random_batch(model, large_batch);
  const Shape shape = network.forward(inputs).shape();
  const float size = 1 / std::sqrt(static_cast<float>(element_count(shape)));
  const Tensor slopes = uniform(shape, -size, size, Random(1, RandomUse::filler));
  Outcome results;
  // The steps bring the running statistics near the batch's, so that predictions don't fade.
  for (int step = 0; step < 10; ++step) {
    network.forward(inputs);
    network.backward_from(slopes);
    for (const ParameterInfo& info : network.parameters()) {
      if (step == 0 && info.shape.size() > 1)
        results.gradients[info.name] = values_of(network.gradient(info.name));
    }
    network.update();
  }
  EXPECT_EQ(network.status().skipped_steps, 0);
  results.predictions = values_of(network.predict(inputs));
  return results;
}

using LargeNets = testing::TestWithParam<std::string>;

TEST_P(LargeNets, AreAsExactFusedAsUnfused) {
  const std::optional<Device> device = find_device("cuda");
  if (!device) GTEST_SKIP() << "no GPU";
  const char* folder = GetParam() == "odd_vgg" ? "bench" : "models";
  const Model model = Model::load(source_dir() / folder / (GetParam() + ".yaml"));
  const Outcome expected = outcome_of(model, *device, Precision::f32, false);
  const Outcome unfused = outcome_of(model, *device, Precision::f16, false);
  const Outcome fused = outcome_of(model, *device, Precision::f16, true);
  for (const auto& [name, gradient] : expected.gradients) {
    EXPECT_LT(relative_error(fused.gradients.at(name), gradient),
              1.5 * relative_error(unfused.gradients.at(name), gradient) + 0.02)
        << name;
  }
  EXPECT_LT(relative_error(fused.predictions, expected.predictions),
            1.5 * relative_error(unfused.predictions, expected.predictions) + 0.01);
}

INSTANTIATE_TEST_SUITE_P(On, LargeNets,
                         testing::Values("efficientnet", "mobilenet3", "convnext", "vit", "unet",
                                         "odd_vgg"),
                         [](const auto& test) { return "cuda_" + test.param; });

}  // namespace
}  // namespace convolt::test
