#include "convolt/predictor.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

class OnStream : public DeviceTest {
 protected:
  Network network(const std::string& head, const std::string& recipe = "") const {
    return Network(
        Model::parse("input: [3, 8, 8]\nclasses: 4\nlayers: [conv: {channels: 8, kernel: 3, "
                     "padding: 1}, batch_norm, relu: {name: features}, " +
                     head + "]\ntrain: {precision: f32, deterministic: true, " + recipe + "}"),
        device(), {.tuning = Tuning::off});
  }

  static constexpr const char* logits = "flatten, linear: {features: 4}";
};
INSTANTIATE_TEST_SUITE_P(On, OnStream, testing::Values("cpu", "cuda"), by_device);

TEST_P(OnStream, PredictsAsOnTheHostInAnyTypeLayoutAndPlace) {
  const DeviceStream stream(device());
  Network own = network(logits);
  const Predictor predictor(network(logits), {.max_batch = 4});
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::u8}) {
    for (const int64_t count : {1, 7}) {
      const Layout layout = count == 1 ? Layout::channels_first : Layout::channels_last;
      const Tensor batch =
          uniform({count, 3, 8, 8}, 0, 9, Random(0, RandomUse::filler)).to(dtype, layout);
      const Tensor expected = own.predict(batch, "features");
      const DeviceTensor x = DeviceTensor::from(stream, batch).read_only();
      const DeviceTensor y(stream, {expected.shape(), DType::f32, layout});
      own.predict_on(stream, x, y, "features");
      EXPECT_EQ(values_of(y.read(stream).to(DType::f32)), values_of(expected));

      // Halves, and at an address that no kernel takes.
      const DeviceTensor room(stream, {{expected.size() + 2}, DType::f16});
      const DeviceTensor shifted = DeviceTensor::view(
          device(), static_cast<std::byte*>(room.data()) + 2, {expected.shape(), DType::f16});
      predictor.predict_on(stream, x, shifted, "features");
      EXPECT_LT(relative_error(values_of(shifted.read(stream).to(DType::f32)), values_of(expected)),
                1e-3);
      const Values all = values_of(room.read(stream).to(DType::f32));
      EXPECT_EQ(all.front(), 0);
      EXPECT_EQ(all.back(), 0);
    }
  }
}

TEST_P(OnStream, EachCallUsesItsOwnTensorsAndLeavesThemToTheCaller) {
  const DeviceStream stream(device());
  Network own = network(logits);
  std::vector<std::pair<DeviceTensor, DeviceTensor>> calls;
  for (int seed = 0; seed < 3; ++seed) {
    const auto& [x, y] =
        calls.emplace_back(DeviceTensor::from(stream, random_batch(own.model(), 2, seed)),
                           DeviceTensor(stream, {{2, 4}}));
    own.run_on(stream, {{"input", x}}, {{"output", y}});
  }
  for (int seed = 2; seed >= 0; --seed) {
    const Values expected = values_of(own.predict(random_batch(own.model(), 2, seed)));
    EXPECT_EQ(values_of(calls[seed].second.read(stream)), expected);
  }
  EXPECT_EQ(values_of(calls[2].first.read(stream)), values_of(random_batch(own.model(), 2, 2)));
}

TEST_P(OnStream, StepsAsOnTheHostForEveryKindOfAnswer) {
  struct Kind {
    std::string head;
    std::string recipe;
    Tensor answers;
  };
  const Tensor classes = Tensor::from(std::vector<int64_t>{3, 0}, {2});
  Tensor masks({2, 8, 8}, DType::i64);
  for (int i = 0; int64_t & value : masks.values<int64_t>()) value = ++i % 5 == 4 ? 255 : i % 5 % 4;
  const std::vector<Kind> kinds{
      {logits, "ema: 0.5, augment: {flip: true, shift: 1}", classes},
      {logits, "class_weights: [1, 2, 3, 4], schedule: linear", classes.to(DType::u8)},
      {logits, "loss: bce, augment: {mixup: 1}",
       uniform({2, 4}, 0, 1, Random(0, RandomUse::filler))},
      {logits, "loss: mse",
       uniform({2, 4}, -1e-4F, 1e-4F, Random(0, RandomUse::filler)).to(DType::f16)},
      {logits, "loss: mse", uniform({2, 4}, -9, 9, Random(0, RandomUse::filler)).to(DType::bf16)},
      {logits, "loss: mse", classes},  // These pass through the host.
      {"conv: {channels: 4, kernel: 1}", "dice: 1", masks}};
  const DeviceStream stream(device());
  for (const auto& [head, recipe, answers] : kinds) {
    Network on_host = network(head, recipe);
    Network on_stream = network(head, recipe);
    on_host.plan_training(1, 3);
    on_stream.plan_training(1, 3);
    const DeviceTensor losses(stream, {{2}});
    for (int seed = 0; seed < 3; ++seed) {
      const Tensor batch = random_batch(on_host.model(), 2, seed);
      const float loss = answers.size() == 2 ? on_host.train_step(batch, {3, 0})
                                             : on_host.train_step(batch, answers);
      on_stream.train_step_on(stream, DeviceTensor::from(stream, batch),
                              DeviceTensor::from(stream, answers), losses);
      const Values each = values_of(losses.read(stream));
      EXPECT_FLOAT_EQ((each[0] + each[1]) / 2, loss) << recipe;
    }
    EXPECT_EQ(all_values(on_stream), all_values(on_host)) << recipe;
  }
}

TEST_P(OnStream, ReportsAnOverflowInALaterCall) {
  const DeviceStream stream(device());
  const Predictor predictor(Network(
      Model::parse("{input: [2], layers: [linear: {features: 2}], train: {precision: f16}}"),
      device()));
  const DeviceTensor large =
      DeviceTensor::from(stream, Tensor::from(std::vector<float>(8, 1e9F), {4, 2}));
  const DeviceTensor small(stream, {{3, 2}});
  const DeviceTensor y(stream, small.spec());
  predictor.predict_on(stream, large, DeviceTensor(stream, large.spec()));
  stream.synchronize();
  EXPECT_TRUE(fails_with(ErrorCode::diverged, {"float16"},
                         [&] { predictor.predict_on(stream, small, y); }));
  for (int call = 0; call < 2; ++call) {
    EXPECT_NO_THROW(predictor.predict_on(stream, small, y));
    stream.synchronize();
  }
}

TEST_P(OnStream, RefusesMistakesAndReportsWrongAnswersLater) {
  const DeviceStream stream(device());
  Network own = network(logits, "schedule: linear");
  own.plan_training(1, 3);
  const DeviceTensor x = DeviceTensor::from(stream, random_batch(own.model(), 2));
  const DeviceTensor y(stream, {{2, 4}});
  const DeviceTensor losses(stream, {{2}});
  const auto refused = [](std::string_view part, const std::function<void()>& call) {
    return fails_with(ErrorCode::invalid_argument, {part}, call);
  };
  const auto step = [&](const std::vector<int>& given) {
    const DeviceTensor answers =
        DeviceTensor::from(stream, Tensor::from(given, {std::ssize(given)}));
    own.train_step_on(stream, x, answers, losses);
  };
  EXPECT_TRUE(refused("expected Nx3x8x8", [&] { own.predict_on(stream, y, y); }));
  EXPECT_TRUE(refused("expected 2x4", [&] { own.predict_on(stream, x, losses); }));
  EXPECT_TRUE(refused("read-only", [&] { own.predict_on(stream, x, y.read_only()); }));
  EXPECT_TRUE(refused("overlaps", [&] {
    own.predict_on(stream, x, DeviceTensor::view(device(), x.data(), y.spec()));
  }));
  EXPECT_TRUE(refused("no output 'y'", [&] { own.run_on(stream, {{"input", x}}, {{"y", y}}); }));
  EXPECT_TRUE(refused("3 labels for 2", [&] { step({0, 1, 2}); }));

  step({0, 4});
  EXPECT_TRUE(refused("out of range", [&] { own.status(); }));
  step({-1, 0});
  stream.synchronize();
  EXPECT_TRUE(refused("out of range", [&] { step({0, 1}); }));
  step({0, 1});
  EXPECT_EQ(own.status().steps, 3);
  EXPECT_TRUE(refused("all 3 planned steps", [&] { step({0, 1}); }));
}

}  // namespace
}  // namespace convolt::test
