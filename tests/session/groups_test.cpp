// Parameter groups, and what a recipe makes of the step.

#include <fmt/core.h>

#include <algorithm>

#include "convolt/inspect.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/phases.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

using Names = std::vector<std::string>;

const std::vector<int> group_labels{0, 2, 1, 2};

Model model_with(const std::string& train, const std::string& end = "") {
  return Model::parse(R"(
input: [3, 6, 6]
layers:
  - conv: {name: body.1, channels: 8, kernel: 3}
  - tanh: {name: stem}
  - conv: {name: body.10, channels: 8, kernel: 3, padding: 1, bias: false}
  - batch_norm: {name: norm}
  - add: {from: [stem, norm]}
  - relu
  - flatten
  - linear: {name: head, features: 3}
)" + end + "\ntrain: {" +
                      train + "}");
}

template <class Predicate>
Names those_that(const std::string& train, const Predicate& holds) {
  const StepSpec spec = StepSpec::of(model_with(train));
  Names names;
  for (const ParameterPlan& plan : plan_parameters(spec)) {
    if (plan.def.is_trainable() && holds(plan.rule)) names.push_back(plan.def.name);
  }
  return names;
}

Names frozen_by(const std::string& groups) {
  return those_that("groups: [" + groups + "]", [](const auto& rule) { return !rule; });
}

TEST(Groups, MatchByNameAndKind) {
  EXPECT_EQ(frozen_by("{match: body.1, frozen: true}"), (Names{"body.1.weight", "body.1.bias"}));
  EXPECT_EQ(frozen_by("{match: ['*.bias'], frozen: true}"),
            (Names{"body.1.bias", "norm.bias", "head.bias"}));
  EXPECT_EQ(frozen_by("{match: 'b*0*t', frozen: true}"), Names{"body.10.weight"});
  EXPECT_EQ(frozen_by("{match: [body, norm], kind: [bias, norm_weight], frozen: true}"),
            (Names{"body.1.bias", "norm.weight"}));
  EXPECT_EQ(frozen_by("{kind: [linear, norm_bias], frozen: true}"),
            (Names{"norm.bias", "head.weight"}));
  EXPECT_EQ(frozen_by("{frozen: true}, {match: [body, norm], frozen: false}, {lr: 1}"),
            (Names{"head.weight", "head.bias"}));
}

TEST(Groups, GiveMuonInnerMatricesUnlessTheyNameOthers) {
  const auto is_muon = [](const auto& rule) { return rule->optimizer == Optimizer::muon; };
  EXPECT_EQ(those_that("optimizer: muon", is_muon), Names{"body.10.weight"});
  EXPECT_EQ(those_that("groups: {match: head, optimizer: muon}", is_muon), Names{"head.weight"});
}

TEST(Groups, FreezeOnceTheirRateIsZeroForGood) {
  const auto frozen_later = [](const std::string& train) {
    const StepSpec spec = StepSpec::of(model_with("epochs: 5, " + train));
    Names names;
    for (const Phase& phase : phases_of(spec, parameter_layout(spec))) {
      for (const ParameterPlan& plan : plan_parameters(phase.spec)) {
        if (!plan.def.is_trainable() || plan.rule) continue;
        names.push_back(plan.def.name + " in " + std::to_string(phase.first_epoch));
      }
    }
    return names;
  };
  const std::string groups = "groups: [{match: body.10, epochs: 2}, {kind: linear, epochs: 5}]";
  EXPECT_EQ(frozen_later("schedule: cosine, " + groups), Names{"body.10.weight in 2"});
  for (const std::string keys :
       {"", "schedule: linear, clip_norm: 1, ", "schedule: linear, optimizer: muon, "}) {
    EXPECT_EQ(frozen_later(keys + groups), Names{}) << keys;
  }
}

TEST(Groups, ThatMatchNothingAreRefused) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"groups.1", "'head.wieght'", "'head.weight'"},
                         [] { frozen_by("{lr: 1}, {match: [norm, head.wieght]}"); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"groups.0", "kind"},
                         [] { frozen_by("{match: head, kind: conv}"); }));
}

class Recipes : public DeviceTest {
 protected:
  Network make(const std::string& train, const std::string& end = "") const {
    return Network(model_with(train, end), device(), {.tuning = Tuning::off});
  }

  const Tensor inputs = random_batch(model_with(""), 4);
};

TEST_P(Recipes, LeaveTheGradientsBesideAFrozenParameterAsTheyAre) {
  const auto after_backward = [&](const std::string& keys) {
    Network network = make("precision: f32" + keys);
    network.forward(inputs);
    network.backward(group_labels);
    return network;
  };
  Network whole = after_backward("");
  for (const char* match : {"norm.weight", "norm.bias", "[norm, body.10]", "body", "'*.weight'"}) {
    Network network = after_backward(std::string(", groups: {frozen: true, match: ") + match + "}");
    EXPECT_LT(
        relative_error(values_of(network.input_gradient()), values_of(whole.input_gradient())),
        1e-5);
    for (const ParameterInfo& info : network.parameters()) {
      const auto gradient = [&](Network& of) { return values_of(of.gradient(info.name)); };
      if (info.frozen) {
        EXPECT_TRUE(
            fails_with(ErrorCode::invalid_argument, {"frozen"}, [&] { gradient(network); }));
      } else if (info.trainable) {
        EXPECT_LT(relative_error(gradient(network), gradient(whole)), 1e-5) << info.name;
      }
    }
  }
}

TEST_P(Recipes, ComputeNothingForFrozenLayers) {
  Network network = make("groups: {match: [body, norm], frozen: true}");
  Names backward;
  for (const KernelSummary& kernel : summarize(network, {4, true}).kernels) {
    if (kernel.operation.find("_grad") != std::string::npos) backward.push_back(kernel.operation);
  }
  EXPECT_EQ(backward, Names{"linear_weight_grad"});
}

TEST_P(Recipes, TakeOneKernelForPlainSgd) {
  Network network = make("precision: f32, momentum: 0.9");
  Names names;
  for (const KernelSummary& kernel : summarize(network, {4, true}).kernels) {
    if (kernel.layer.empty()) names.push_back(kernel.operation);
  }
  EXPECT_EQ(names,
            (Names{"load_batch", "cross_entropy", "sgd", "commit_statistics", "finish_step"}));
}

TEST_P(Recipes, KeepToFloat32sCourseIn16Bits) {
  for (const std::string keys : {"optimizer: adamw, eps: 1e-2, clip_norm: 1, accumulate: 2",
                                 "optimizer: muon, momentum: 0.6, groups: {kind: conv, lr: 0.1}"}) {
    const auto change = [&](const std::string& precision) {
      Network network = make(fmt::format("{}, loss_scale: 256, precision: {}", keys, precision));
      const Values start = all_values(network);
      for (int step = 0; step < 4; ++step) network.train_step(inputs, group_labels);
      Values end = all_values(network);
      std::ranges::transform(end, start, end.begin(), std::minus());
      return end;
    };
    EXPECT_LT(relative_error(change("f16"), change("f32")), 0.02) << keys;
    EXPECT_LT(relative_error(change("bf16"), change("f32")), 0.1) << keys;
  }
}

TEST_P(Recipes, FoldALastSigmoidIntoBce) {
  Network plain = make("precision: f32, loss: bce");
  Network folded = make("precision: f32, loss: bce", "  - sigmoid");
  EXPECT_FLOAT_EQ(folded.train_step(inputs, group_labels), plain.train_step(inputs, group_labels));

  Network unfolded = make("precision: f32, loss: mse", "  - sigmoid");
  Network again = make("precision: f32, loss: bce", "  - sigmoid");
  for (Network* network : {&unfolded, &again}) {
    network->forward(inputs);
    network->backward_from(uniform({4, 3}, -1, 1, Random(0, RandomUse::filler)));
  }
  EXPECT_LT(relative_error(all_values(again, true), all_values(unfolded, true)), 1e-5);
}

TEST_P(Recipes, CompareEachOutputWithItsOwnTarget) {
  Network network(Model::parse("input: [3, 6, 6]\nlayers: [conv: {channels: 2, kernel: 3}]\n"
                               "train: {loss: mse, precision: f32}"),
                  device(), {.tuning = Tuning::off});
  Tensor targets = network.predict(inputs);
  targets.values()[17] += 16;
  EXPECT_NEAR(network.train_step(inputs, targets.to(DType::f64, Layout::channels_last)), 2, 1e-5);
}

TEST_P(Recipes, RefuseTargetsAndWeightsThatDoNotFit) {
  const auto refuses = [&](const char* train, const Tensor& targets,
                           std::initializer_list<std::string_view> parts) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, parts,
                           [&] { make(train).train_step(inputs, targets); }));
  };
  refuses("", Tensor({4, 3}), {"cross_entropy", "mse"});
  refuses("loss: mse", Tensor({3, 4}), {"3x4", "4x3"});
  refuses("loss: mse", Tensor({4, 3}, DType::i32), {"i32"});
  Tensor targets({4, 3});
  targets.values()[7] = 2;
  refuses("loss: bce", targets, {"example 2", "0 to 1"});
  targets.values()[7] = NAN;
  refuses("loss: mse", targets, {"example 2", "finite"});
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"2 values", "3 outputs"},
                         [&] { make("class_weights: [1, 2]").train_step(inputs, group_labels); }));
  EXPECT_EQ(make("class_weights: [0, 1, 0]").train_step(inputs, {0, 2, 2, 0}), 0);
}

INSTANTIATE_TEST_SUITE_P(On, Recipes, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
