#include <thread>

#include "convolt/onnx.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

const std::vector<int> labels{0, 2, 1, 2};

Model small_model(const std::string& train = "precision: f32", const std::string& end = "") {
  return Model::parse(R"(
input: [3, 6, 6]
layers:
  - conv: {channels: 8, kernel: 3, bias: false, name: conv}
  - batch_norm: {name: norm}
  - relu: {name: features}
  - flatten
  - linear: {features: 3, name: head}
)" + end + "\ntrain: {lr: 0.05, momentum: 0.9, " +
                      train + "}");
}

class Networks : public DeviceTest {
 protected:
  Network make(const Model& model = small_model()) const {
    return Network(model, device(), {.tuning = Tuning::off});
  }

  const Tensor inputs = random_batch(small_model(), 4);
};

TEST_P(Networks, LearnABatchByHeartInEveryPrecision) {
  for (const std::string precision : {"auto", "f32", "tf32", "f16", "bf16"}) {
    Network network = make(small_model("precision: " + precision));
    EXPECT_GT(network.train_step(inputs, labels), 0.5);
    for (int step = 0; step < 30; ++step) network.train_step(inputs, labels);
    EXPECT_LT(network.train_step(inputs, labels), 0.01) << precision;
  }
}

TEST_P(Networks, StartAlikeOnEveryDeviceAndOtherwiseWithAnotherSeed) {
  Network network = make();
  Network reference(small_model(), Device("ref"));
  Network other = make(small_model("seed: 1"));
  EXPECT_TRUE(all_values(network) == all_values(reference));
  EXPECT_TRUE(all_values(network) != all_values(other));
}

TEST_P(Networks, PredictWithTheirLatestWeights) {
  Network network = make();
  const Values before = values_of(network.predict(inputs));
  network.train_step(inputs, labels);
  network.set_parameter("norm.running_mean", Tensor::from(Values(8, 0.5), {8}));
  const Values after = values_of(network.predict(inputs));
  EXPECT_GT(relative_error(after, before), 0.1);

  const TempDir folder;
  network.save(folder / "saved");
  EXPECT_LT(relative_error(
                values_of(Network::load(folder / "saved", Device("ref")).predict(inputs)), after),
            1e-5);
}

TEST_P(Networks, TakeEitherLayoutAnyFloatsAndAnyBatchSize) {
  Network network = make();
  const Values expected = values_of(network.predict(inputs));
  EXPECT_EQ(values_of(network.predict(inputs.to(DType::f64, Layout::channels_last))), expected);
  for (int64_t batch = 1; batch <= 12; ++batch) {  // More than it keeps programs for.
    const Tensor first = network.predict(random_batch(network.model(), batch)).rows(0, 1);
    EXPECT_LT(relative_error(values_of(first), {expected.begin(), expected.begin() + 3}), 1e-5);
  }
  EXPECT_EQ(network.predict(inputs, "features").shape(), (Shape{4, 8, 4, 4}));
}

TEST_P(Networks, NormalisePixels) {
  Model model = small_model();
  model.normalization() = {{0.5, 0, 1}, {0.25}};
  const Tensor pixels = Tensor::from(std::vector<uint8_t>(108, 51), {1, 3, 6, 6});
  const Values x = values_of(make(model).predict(pixels, "input"));
  EXPECT_LT(relative_error({x[0], x[36], x[107]}, {-1.2F, 0.8F, -3.2F}), 1e-6);
}

TEST_P(Networks, FoldALastSoftmaxIntoTheLoss) {
  Network plain = make();
  Network with_softmax = make(small_model("precision: f32", "  - softmax"));
  EXPECT_FLOAT_EQ(with_softmax.train_step(inputs, labels), plain.train_step(inputs, labels));
  EXPECT_LT(relative_error(all_values(with_softmax), all_values(plain)), 1e-6);
}

TEST_P(Networks, TakeTheCallersOwnOutputGradient) {
  Network network = make(small_model("precision: f32, loss_scale: 64", "  - log_softmax"));
  network.forward(inputs);
  network.backward(labels);
  const Values expected = all_values(network, true);
  const Values expected_input = values_of(network.input_gradient());

  Tensor slope({4, 3});
  for (int n = 0; n < 4; ++n) slope.values()[3 * n + labels[n]] = -0.25;
  network.forward(inputs);
  network.predict(random_batch(network.model(), 9));  // It mustn't disturb what is kept.
  network.backward_from(slope);
  EXPECT_LT(relative_error(all_values(network, true), expected), 1e-5);
  EXPECT_LT(relative_error(values_of(network.input_gradient()), expected_input), 1e-5);
}

TEST_P(Networks, ApplyAGradientThatTheCallerSet) {
  Network network = make(small_model("precision: f32, loss_scale: 64"));
  network.set_parameter("head.bias", Tensor::from(Values{1, 2, 3}, {3}));
  network.set_gradient("head.bias", Tensor::from(Values{4, 0, -2}, {3}));
  network.set_learning_rate(0.5);
  network.update();
  EXPECT_EQ(values_of(network.parameter("head.bias")), (Values{-1, 2, 4}));
}

TEST_P(Networks, NeverApplyAGradientTwice) {
  Network network = make(small_model().set({"train.momentum=0"}));
  const auto has_none = [&] {
    return fails_with(ErrorCode::invalid_argument, {"backward()"}, [&] { network.update(); }) &&
           fails_with(ErrorCode::invalid_argument, {"backward()"},
                      [&] { network.gradient("head.bias"); });
  };
  EXPECT_TRUE(has_none());
  network.train_step(inputs, labels);
  EXPECT_TRUE(has_none());
  network.forward(inputs);
  EXPECT_TRUE(has_none());
  network.backward(labels);
  network.update();
  EXPECT_TRUE(has_none());

  const Values before = values_of(network.parameter("head.weight"));
  network.set_gradient("head.bias", Tensor::from(Values{4, 0, -2}, {3}));
  network.update();
  EXPECT_EQ(values_of(network.parameter("head.weight")), before);
  EXPECT_TRUE(has_none());
}

TEST_P(Networks, DoNotReplaceAFileByWeightsThatAreNotFinite) {
  const TempDir dir;
  Network network = make();
  network.save(dir / "good");
  const Values good = all_values(network);
  network.set_parameter("head.bias", Tensor::from(Values{0, NAN, 0}, {3}));
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"head.bias"}, [&] { network.save(dir / "good"); }));
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"head.bias"},
                         [&] { export_onnx(network, dir / "net.onnx"); }));
  Network loaded = Network::load(dir / "good", device());
  EXPECT_TRUE(all_values(loaded) == good);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"not a folder"},
                         [&] { Network::load(dir / "none", device()); }));
}

TEST_P(Networks, ThatShareAnImportedModelKeepTheirOwnWeights) {
  const TempDir dir;
  Network exported = make();
  export_onnx(exported, dir / "net.onnx");
  const Model model = Model::load(dir / "net.onnx");
  Network trained(model, device());
  Network untouched(model, device());
  const Values before = values_of(untouched.predict(inputs));
  EXPECT_EQ(values_of(trained.predict(inputs)), before);
  trained.plan_training(3, 1);
  for (int step = 0; step < 3; ++step) trained.train_step(inputs, labels);
  EXPECT_NE(values_of(trained.predict(inputs)), before);
  EXPECT_EQ(values_of(untouched.predict(inputs)), before);
  EXPECT_EQ(values_of(Network(model, device()).predict(inputs)), before);
}

TEST_P(Networks, SkipAStepThatOverflowsAndShrinkTheScale) {
  Network network = make(small_model("precision: f16, loss_scale: {initial: 1e9, grow_every: 2}"));
  const Values start = all_values(network);
  network.train_step(inputs, labels);
  EXPECT_TRUE(all_values(network) == start);
  EXPECT_EQ(network.status().loss_scale, 5e8);

  while (network.status().skipped_steps == network.status().steps && network.status().steps < 40) {
    network.train_step(inputs, labels);
  }
  const double scale = network.status().loss_scale;
  EXPECT_LT(relative_error(all_values(network), start), 0.5);
  network.train_step(inputs, labels);
  EXPECT_EQ(network.status().loss_scale, 2 * scale);
}

TEST_P(Networks, RefuseWhatDoesNotFitAndGoOnWorking) {
  Network network = make();
  const auto refuses = [](std::initializer_list<std::string_view> parts, const auto& call) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, parts, call));
  };
  refuses({"4x3x6x5", "Nx3x6x6"}, [&] { network.predict(Tensor({4, 3, 6, 5})); });
  refuses({"one or more"}, [&] { network.predict(Tensor({0, 3, 6, 6})); });
  refuses({"i32"}, [&] { network.predict(inputs.to(DType::i32)); });
  refuses({"'feature'", "'features'"}, [&] { network.predict(inputs, "feature"); });
  refuses({"2 labels for 4"}, [&] { network.train_step(inputs, {0, 1}); });
  refuses({"example 3", "label 3"}, [&] { network.train_step(inputs, {0, 1, 2, 3}); });
  refuses({"forward()"}, [&] { network.backward(labels); });
  refuses({"backward pass"}, [&] { network.input_gradient(); });
  refuses({"'head.weight'"}, [&] { network.parameter("head.weigth"); });
  refuses({"shape 3", "4"}, [&] { network.set_parameter("head.bias", Tensor({4})); });
  refuses({"running statistic"}, [&] { network.gradient("norm.running_var"); });
  refuses({"learning rate"}, [&] { network.set_learning_rate(NAN); });
  EXPECT_EQ(network.train_step(inputs, labels), make().train_step(inputs, labels));
}

TEST_P(Networks, SayWhatToDoAboutTooLittleMemory) {
  Network network =
      make(Model::parse("input: [1, 1000, 1000]\nlayers: [upsample: {scale: 30}, max_pool: "
                        "{kernel: 2}, avg_pool: {kernel: 500}]\n"
                        "train: {precision: f32}"));
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, {"smaller batch"}, [&] {
    network.predict(Tensor({200, 1, 1000, 1000}, DType::u8));
  }));
}

TEST_P(Networks, RunSideBySideOnThreadsOfTheirOwn) {
  const auto trained = [&] {
    Network network = make(small_model("deterministic: true"));
    for (int step = 0; step < 20; ++step) network.train_step(inputs, labels);
    return all_values(network);
  };
  std::vector<Values> results(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Values& result : results) threads.emplace_back([&] { result = trained(); });
  }
  for (const Values& result : results) EXPECT_TRUE(result == trained());
}

INSTANTIATE_TEST_SUITE_P(On, Networks, testing::Values("ref", "cpu", "cuda"), by_device);

TEST(HostMemory, IsRefusedWhereOnlyTheSumIsTooMuch) {
  const int64_t usable = Device("cpu").info().memory_bytes;
  const Tensor held({64 << 20}, DType::u8);
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, {"in use"},
                         [&] { Tensor({usable - (32 << 20)}, DType::u8); }));
}

TEST(Devices, ThatAreMissingAreRefusedWithARemedy) {
  EXPECT_TRUE(fails_with(ErrorCode::unavailable, {"cuda:99", "'cpu'"}, [] { Device("cuda:99"); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"'gpu'", "cuda:N"}, [] { Device("gpu"); }));
}

}  // namespace
}  // namespace convolt::test
