// Seeded random networks, run in ways that must agree.

#include <algorithm>

#include "convolt/inspect.hpp"
#include "core/internals.hpp"
#include "runtime/backend.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/random_model.hpp"

namespace convolt::test {
namespace {

constexpr int seeds = 10;
const std::vector<int> six_labels{3, 1, 4, 1, 5, 9};

struct Results {
  Values outputs;
  Values gradients;
  Values predictions;
};

Results results_of(Model model, const Device& device, Precision precision, bool fuse) {
  model.recipe().precision = precision;
  model.recipe().loss_scale = LossScaling{.initial = 256};
  Network network(model, device, {.tuning = Tuning::off, .fuse = fuse});
  const Tensor inputs = random_batch(model, std::ssize(six_labels));
  Results results;
  results.outputs = values_of(network.forward(inputs));
  network.backward(six_labels);
  results.gradients = all_values(network, true);
  network.update();
  results.predictions = values_of(network.predict(inputs));
  return results;
}

using Equivalence = DeviceTest;

TEST_P(Equivalence, FusedAndUnfusedGiveTheReferencesResults) {
  for (int seed = 0; seed < 6 * seeds; ++seed) {
    const Model model = random_model(seed, seed < seeds       ? Family::plain
                                           : seed < 2 * seeds ? Family::irregular
                                           : seed < 4 * seeds ? Family::modern
                                                              : Family::cropped);
    SCOPED_TRACE(model.to_yaml());
    const Results expected = results_of(model, Device("ref"), Precision::f32, false);
    for (const bool fuse : {false, true}) {
      const Results found = results_of(model, device(), Precision::f32, fuse);
      EXPECT_LT(relative_error(found.outputs, expected.outputs), 1e-4);
      EXPECT_LT(relative_error(found.gradients, expected.gradients), 1e-4);
      EXPECT_LT(relative_error(found.predictions, expected.predictions), 1e-4);
    }
  }
}

TEST_P(Equivalence, AWholeStepIsItsThreeParts) {
  for (int seed = 0; seed < seeds; ++seed) {
    Model model = random_model(seed);
    model.recipe().momentum = 0.9;
    model.recipe().deterministic = true;
    model.recipe().loss_scale = LossScaling{.initial = 256};
    Network whole(model, device());
    Network parts(model, device());
    for (int step = 0; step < 3; ++step) {
      const Tensor inputs = random_batch(model, std::ssize(six_labels), step);
      const float loss = whole.train_step(inputs, six_labels);
      parts.forward(inputs);
      EXPECT_EQ(parts.backward(six_labels), loss);
      parts.update();
    }
    EXPECT_TRUE(all_values(whole) == all_values(parts)) << model.to_yaml();
  }
}

INSTANTIATE_TEST_SUITE_P(On, Equivalence, testing::Values("cpu", "cuda"), by_device);

using Recomputing = DeviceTest;

TEST_P(Recomputing, ChangesNoWeightAndSavesMemory) {
  int64_t saved = 0;
  for (int seed = 0; seed < seeds + 4; ++seed) {
    Model model = random_model(seed, seed < seeds ? Family::plain : Family::modern);
    model.recipe().deterministic = true;
    model.recipe().loss_scale = LossScaling{.initial = 256};
    Network keeping(model, device());
    model.recipe().recompute = true;
    Network recomputing(model, device());
    for (Network* network : {&keeping, &recomputing}) {
      network->train_step(random_batch(model, std::ssize(six_labels)), six_labels);
    }
    EXPECT_TRUE(all_values(keeping) == all_values(recomputing)) << model.to_yaml();
    saved += summarize(keeping, {2000}).activation_bytes -
             summarize(recomputing, {2000}).activation_bytes;
  }
  EXPECT_GT(saved, 0);
}

INSTANTIATE_TEST_SUITE_P(On, Recomputing, testing::Values("ref", "cpu", "cuda"), by_device);

using EquivalenceIn16Bits = DeviceTest;

// Rounding moves a few values across a kink, so the gradients agree less than the outputs do. How
// much that costs a net shows on `ref`, which rounds its exact results to 16 bits.
TEST_P(EquivalenceIn16Bits, FusedAndUnfusedStayCloseToFloat32) {
  for (int seed = 0; seed < 3 * seeds; ++seed) {
    const Model model = random_model(seed);
    SCOPED_TRACE(model.to_yaml());
    const Results expected = results_of(model, device(), Precision::f32, false);
    const Results rounded = results_of(model, Device("ref"), Precision::f16, false);
    const double unavoidable = relative_error(rounded.gradients, expected.gradients);
    for (const bool fuse : {false, true}) {
      const Results found = results_of(model, device(), Precision::f16, fuse);
      EXPECT_LT(relative_error(found.outputs, expected.outputs), 5e-3);
      EXPECT_LT(relative_error(found.gradients, expected.gradients), unavoidable + 5e-2);
      EXPECT_LT(relative_error(found.predictions, expected.predictions), 2e-2);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, EquivalenceIn16Bits, testing::Values("cuda"), by_device);

/// A net that is large enough for a GPU to fold its norms through their convolutions.
class FoldedNorms : public DeviceTest {
 protected:
  static constexpr int64_t batch = 48;

  static Model model_with(const std::string& train) {
    return Model::parse(R"(
input: [16, 64, 64]
layers:
  - conv: {channels: 96, kernel: 1, name: widen}
  - batch_norm: {name: norm}
  - relu6
  - conv: {channels: 96, groups: 96, kernel: 3, padding: 1, bias: false}
  - batch_norm
  - relu: {name: start}
  - conv: {channels: 16, kernel: 1, bias: false}
  - batch_norm
  - relu
  - conv: {channels: 96, kernel: 1, bias: false}
  - batch_norm: {name: end}
  - add: {from: [start, end]}
  - relu
  - batch_norm
  - relu6
  - conv: {channels: 24, kernel: 1, name: project}
  - avg_pool: {kernel: 16}
  - flatten
  - linear: {features: 10, name: head}
train: {lr: 0.01, momentum: 0.9, )" +
                        train + "}");
  }

  /// After a few steps.
  Network trained(const std::string& train) const {
    Network network(model_with(train), device(), {.tuning = Tuning::off});
    for (int step = 0; step < 3; ++step) {
      network.train_step(random_batch(network.model(), batch, step), classes());
    }
    return network;
  }

  /// Of the parameters that aren't frozen, for one batch.
  Values gradients(const std::string& train, bool fuse) const {
    Network network(model_with(train), device(), {.tuning = Tuning::off, .fuse = fuse});
    network.forward(random_batch(network.model(), batch));
    network.backward(classes());
    Values all;
    for (const ParameterInfo& info : network.parameters()) {
      // The head's would drown the others, and it isn't fused.
      if (!info.trainable || info.frozen || info.name.starts_with("head")) continue;
      const Values part = values_of(network.gradient(info.name));
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }

  static std::vector<int> classes() {
    std::vector<int> all(batch);
    for (int i = 0; i < batch; ++i) all[i] = i % 7;
    return all;
  }
};

TEST_P(FoldedNorms, AreChosenWhereTheGpuHasTheirKernels) {
  Network network(model_with(""), device());
  const std::vector<KernelSummary> kernels = summarize(network, {batch}).kernels;
  const auto offered =
      std::ranges::count(Internals::backend(device())->rewrites(), Rewrite::conv_norm);
  EXPECT_EQ(std::ranges::count(kernels, "conv_norm_grad", &KernelSummary::operation), 2 * offered);
  EXPECT_EQ(std::ranges::count(kernels, "norm_conv_grad+relu6", &KernelSummary::operation),
            offered);
}

TEST_P(FoldedNorms, GiveGradientsAsCloseToFloat32AsUnfusedOnes) {
  for (const std::string groups :
       {"", ", groups: {match: [widen, end.bias, project], frozen: true}"}) {
    const Values expected = gradients("precision: f32" + groups, false);
    for (const std::string precision : {"loss_scale: {initial: 1024}", "precision: bf16"}) {
      const double unfused = relative_error(gradients(precision + groups, false), expected);
      const double fused = relative_error(gradients(precision + groups, true), expected);
      // Chance decides which values cross a kink.
      EXPECT_LT(fused, 1.25 * unfused) << precision << groups;
    }
  }
}

TEST_P(FoldedNorms, GiveTheSameBitsWithAndWithoutRecomputing) {
  Network keeping = trained("deterministic: true, loss_scale: {initial: 256}");
  Network recomputing = trained("deterministic: true, loss_scale: {initial: 256}, recompute: true");
  EXPECT_EQ(keeping.status().skipped_steps, 0);
  EXPECT_TRUE(all_values(keeping) == all_values(recomputing));
}

TEST_P(FoldedNorms, LeaveEverythingAsItWasAfterAnOverflow) {
  // With the head frozen, only the layers before it can show the overflow.
  const std::string train =
      "loss_scale: {initial: 1e9}, groups: {kind: [linear, bias], frozen: true}";
  Network fresh(model_with(train), device());
  Network network = trained(train);
  EXPECT_EQ(network.status().skipped_steps, 3);
  EXPECT_TRUE(all_values(network) == all_values(fresh));
}

INSTANTIATE_TEST_SUITE_P(On, FoldedNorms, testing::Values("cuda"), by_device);

}  // namespace
}  // namespace convolt::test
