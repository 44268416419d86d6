// Optimizers, schedules and losses against PyTorch's, on what make_recipe_fixtures.py writes.

#include "formats/safetensors.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

constexpr int64_t batch = 6;

Values difference(const Tensor& a, const Tensor& b) {
  Values values = values_of(a);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= b.values()[i];
  return values;
}

/// The recipe and the device.
class RecipeLikePyTorch : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void check(bool in_parts) {
    const std::optional<Device> device = find_device(std::get<1>(GetParam()));
    if (!device) GTEST_SKIP() << "no GPU";
    Model model = Model::load(folder_ / "recipes.yaml");
    model.set({"train={precision: f32, " + fixture_.metadata.at("train/" + recipe_) + "}"});
    Network network(model, *device, {.tuning = Tuning::off});
    for (const ParameterInfo& parameter : network.parameters()) {
      network.set_parameter(parameter.name, tensor("start/" + parameter.name));
    }
    network.plan_training(5, 2);

    // One fixture orthogonalises in bfloat16, as Muon's author does, and is only that exact.
    const bool rough = recipe_ == "muon_bf16";
    for (int64_t step = 0; step < 10; ++step) {
      EXPECT_NEAR(take_step(network, step, in_parts), tensor(recipe_ + "/losses").values()[step],
                  rough ? 1e-2 : 1e-4);
    }
    for (const ParameterInfo& parameter : network.parameters()) {
      const Tensor& start = tensor("start/" + parameter.name);
      const Values change = difference(network.parameter(parameter.name), start);
      const Values expected = difference(tensor(recipe_ + "/" + parameter.name), start);
      if (parameter.frozen) {
        EXPECT_EQ(change, expected) << parameter.name;
      } else {
        EXPECT_LT(relative_error(change, expected), rough ? 3e-2 : 1e-3) << parameter.name;
      }
    }
  }

 private:
  const Tensor& tensor(const std::string& name) const { return fixture_.tensors.at(name); }

  float take_step(Network& network, int64_t step, bool in_parts) const {
    const Tensor inputs = tensor("inputs").rows(step * batch, batch);
    const auto train_on = [&](const auto& answers) {
      if (!in_parts) return network.train_step(inputs, answers);
      network.forward(inputs);
      const float loss = network.backward(answers);
      network.update();
      return loss;
    };
    if (recipe_.ends_with("_targets")) return train_on(tensor("targets").rows(step * batch, batch));
    const auto labels = tensor("labels").values<int>().subspan(step * batch, batch);
    return train_on(std::vector(labels.begin(), labels.end()));
  }

  std::string recipe_ = std::get<0>(GetParam());
  std::filesystem::path folder_ = source_dir() / "tests/pytorch/fixtures";
  TensorArchive fixture_ = read_safetensors(folder_ / "recipes.safetensors");
};

TEST_P(RecipeLikePyTorch, InWholeSteps) { check(false); }

TEST_P(RecipeLikePyTorch, InParts) { check(true); }

INSTANTIATE_TEST_SUITE_P(
    TenSteps, RecipeLikePyTorch,
    testing::Combine(testing::Values("sgd", "nesterov", "adamw", "muon", "muon_bf16", "linear",
                                     "warm_cosine", "step", "smoothing", "class_weights",
                                     "mse_targets", "bce_targets", "bce", "clipped", "accumulated",
                                     "accumulated_class_weights", "groups"),
                     testing::Values("ref", "cpu", "cuda")),
    [](const auto& test) { return std::get<0>(test.param) + "_" + std::get<1>(test.param); });

}  // namespace
}  // namespace convolt::test
