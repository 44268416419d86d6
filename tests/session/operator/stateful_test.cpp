// The operators that keep a state on the device.

#include "convolt/dropout.hpp"
#include "convolt/loss_scaler.hpp"
#include "session/operator/fixture.hpp"

namespace convolt::test {
namespace {

using Dropouts = StreamTest;
using LossScalers = StreamTest;

constexpr std::array all_types{DType::f16, DType::bf16, DType::f32, DType::f64};

TEST_P(Dropouts, DrawAFreshMaskForEachCallAndEachReplay) {
  const DeviceTensor ones = filled({{4, 15, 100}}, 1);
  const DeviceTensor y = filled(ones.spec(), NAN);
  const DeviceTensor dx = filled(ones.spec(), NAN);
  Dropout dropout(stream(), 0.75, 42);
  const Work step = [&] {
    dropout.forward(ones, y);
    dropout.backward(ones, dx);
  };
  const Work replay = capture(step);
  std::vector<Values> masks;
  for (const Work* work : {&replay, &replay, &step, &step}) {
    (*work)();
    const Values mask = read(y);
    EXPECT_EQ(std::ranges::count(mask, 0) + std::ranges::count(mask, 4), 6000);
    EXPECT_NEAR(std::ranges::count(mask, 4), 1500, 150);
    EXPECT_TRUE(read(dx) == mask);
    EXPECT_EQ(std::ranges::count(masks, mask), 0);
    masks.push_back(mask);
  }
  EXPECT_EQ(dropout.position(), 4);

  Dropout restored(stream(), dropout.rate(), dropout.seed());
  restored.set_position(2);
  restored.forward(ones, ones);
  EXPECT_TRUE(read(ones) == masks[2]);
}

TEST_P(Dropouts, GiveOneMaskOnEveryDeviceAndInEveryTypeAndLayout) {
  const DeviceStream reference(Device("ref"));
  for (const Shape& shape :
       {Shape{2, 16, 4, 4}, Shape{3, 11, 5}, Shape{2, 9, 8}, Shape{77}, Shape(6, 2)}) {
    const auto expected = DeviceTensor::from(reference, filled({shape}, 1).read(stream()));
    Dropout(reference, 0.5, 7).forward(expected, expected);
    for (const DType dtype : all_types) {
      for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
        const TensorSpec spec{shape, dtype, layout};
        const DeviceTensor y = shifted(spec, 1);
        Dropout(stream(), 0.5, 7).forward(filled(spec, 1), y);
        EXPECT_TRUE(read(y) == doubles_of(expected.read(reference))) << to_string(spec);
        Dropout(stream(), 0.5, 8).forward(filled(spec, 1), y);
        EXPECT_FALSE(read(y) == doubles_of(expected.read(reference))) << to_string(spec);
      }
    }
  }
}

TEST_P(Dropouts, TakeEveryRateFromNoneToAll) {
  for (const double rate : {0, 1}) {
    const DeviceTensor x = tensor({1, INFINITY}, {2});
    const DeviceTensor empty(stream(), {{0, 3}, DType::f32});
    Dropout dropout(stream(), rate);
    dropout.forward(x, x);
    dropout.forward(empty, empty);
    EXPECT_EQ(read(x), (rate == 0 ? Values{1, INFINITY} : Values{0, 0}));
    EXPECT_EQ(dropout.position(), 2);
  }
  for (const double rate : Values{-0.1, 1.5, NAN}) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"rate", "0 to 1"},
                           [&] { Dropout(stream(), rate); }));
  }
}

TEST_P(LossScalers, UnscaleEveryTypeAndFindAnOverflowAnywhere) {
  constexpr int size = 40'003;
  LossScaler scaler(stream(), {.initial = 8});
  for (const DType dtype : all_types) {
    for (const int place : {-1, 0, 20'000, size - 1}) {
      Values values(size, 24);
      if (place >= 0) values[place] = place == 0 ? NAN : -INFINITY;
      const DeviceTensor tested = shifted({{size}, dtype}, 1);
      tested.write(stream(), Tensor::from(values, {size}));
      const DeviceTensor other = tensor({4, -16}, {2}, DType::f16);
      scaler.set_gradients({other, tested});
      scaler.unscale();
      EXPECT_EQ(std::ranges::count(read(tested), 3), size - (place >= 0 ? 1 : 0));
      EXPECT_EQ(read(scaler.overflow()), Values{place >= 0 ? 1.0 : 0.0});
      scaler.update({.zero_on_overflow = true, .stop_update = true});
      EXPECT_EQ(read(other), (place >= 0 ? Values{0, 0} : Values{0.5, -2}));
      EXPECT_EQ(std::ranges::count(read(tested), 0), place >= 0 ? size : 0);
      EXPECT_EQ(scaler.state(), (LossScaleState{.scale = 8, .overflow = place >= 0}));
    }
  }
}

TEST_P(LossScalers, SeeAnOverflowThatOnlyUnscalingMakes) {
  LossScaler scaler(stream(), {.initial = 0.25, .min = 0.25});
  scaler.set_gradients({tensor({60000}, {1}, DType::f16)});
  scaler.unscale();
  EXPECT_TRUE(scaler.state().overflow);
}

TEST_P(LossScalers, TakeNoTensorsEmptyTensorsAndTenThousand) {
  LossScaler scaler(stream(), {.initial = 2});
  for (const int count : {0, 3}) {
    scaler.set_gradients(std::vector(count, DeviceTensor(stream(), TensorSpec{{0}})));
    scaler.set_state({.scale = 2, .overflow = true});
    scaler.unscale();
    scaler.update({.zero_on_overflow = true});
    EXPECT_EQ(scaler.state(), (LossScaleState{.scale = 2, .clean_steps = 1}));
  }

  Values values(30'000, 6);
  values.back() = INFINITY;
  const DeviceTensor all = tensor(values, {30'000});
  std::vector<DeviceTensor> parts;
  for (int first = 0; first < 30'000; first += 3) {
    parts.push_back(DeviceTensor::view(device(), static_cast<float*>(all.data()) + first, {{3}}));
  }
  scaler.set_gradients(parts);
  scaler.unscale();
  EXPECT_EQ(std::ranges::count(read(all), 3), 29'999);
  scaler.update({.zero_on_overflow = true});
  EXPECT_EQ(std::ranges::count(read(all), 0), 30'000);
}

TEST_P(LossScalers, FollowTheirStateMachineInAReplay) {
  LossScaler scaler(stream(), {.initial = 4, .grow_every = 2, .shrink_after = 2, .min = 2});
  const DeviceTensor gradient = tensor({1}, {1});
  scaler.set_gradients({gradient});
  const Work step = capture([&] {
    scaler.unscale();
    scaler.update();
  });
  Values scales;
  for (const char kind : std::string_view("..x.xxxxxx..")) {
    gradient.write(stream(), Tensor::from(Values{kind == 'x' ? NAN : 1}, {1}));
    step();
    scales.push_back(read(scaler.scale())[0]);
  }
  EXPECT_EQ(scales, (Values{4, 8, 8, 8, 8, 4, 4, 2, 2, 2, 2, 4}));
}

TEST_P(LossScalers, StayFiniteHoweverOftenTheyGrow) {
  LossScaler scaler(stream(), {.initial = 65536, .grow_every = 1});
  for (int i = 0; i < 200; ++i) scaler.update();
  EXPECT_EQ(scaler.state().scale, std::ldexp(1.0F, 127));
}

TEST_P(LossScalers, RefuseMistakes) {
  LossScaler scaler(stream());
  const DeviceTensor x = tensor({1, 2}, {2});
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"gradients 0 and 1 overlap"}, [&] {
    scaler.set_gradients({x, x});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"gradient 1 is i32"}, [&] {
    scaler.set_gradients({x, tensor({1}, {1}, DType::i32)});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"positive"},
                         [&] { scaler.set_state({.scale = 0}); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"the settings", "backoff"},
                         [&] { LossScaler(stream(), {.backoff = 2}); }));
}

TEST_P(Dropouts, ApplyAnEarlierMaskAgainAndBlend) {
  const DeviceTensor ones = filled({{64}}, 1);
  const DeviceTensor first = filled(ones.spec(), NAN);
  const DeviceTensor second = filled(ones.spec(), NAN);
  Dropout dropout(stream(), 0.5, 42);
  dropout.forward(ones, first);
  dropout.forward(ones, second);
  dropout.set_position(1);
  dropout.backward(ones, first, {.alpha = -1, .beta = 1});
  EXPECT_EQ(read(first), Values(64, 0));
}

TEST_P(LossScalers, CarryOnFromCountersAtOrPastTheirLimits) {
  LossScaler scaler(stream(), {.grow_every = 3, .shrink_after = 2});
  for (const int extra : {0, 7}) {
    scaler.set_state({.scale = 8, .clean_steps = 2 + extra});
    scaler.update();
    EXPECT_EQ(scaler.state(), LossScaleState{.scale = 16});
    scaler.set_state({.scale = 8, .overflow_steps = 1 + extra, .overflow = true});
    scaler.update();
    EXPECT_EQ(scaler.state(), (LossScaleState{.scale = 4, .overflow = true}));
  }
}

INSTANTIATE_TEST_SUITE_P(On, Dropouts, testing::Values("ref", "cpu", "cuda"), by_device);
INSTANTIATE_TEST_SUITE_P(On, LossScalers, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
