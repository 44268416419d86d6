#include <fmt/core.h>

#include "formats/safetensors.hpp"
#include "session/golden_pooling.hpp"
#include "session/operator/operator_fixture.hpp"
#include "support/files.hpp"

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace convolt::test {
namespace {

class Operators : public OperatorTest {
 protected:
  void check_case(const TensorArchive& fixture, const std::string& name, DType dtype, Layout layout,
                  int offset) const {
    const auto stored = [&](const std::string& operand) {
      return fixture.tensors.find(name + "/" + operand);
    };
    std::vector<TensorSpec> inputs;
    for (const char* input : {"x", "x0", "x1", "x2"}) {
      if (stored(input) != fixture.tensors.end())
        inputs.push_back({stored(input)->second.shape(), dtype, layout});
    }
    OperatorOptions options = with_gradients;
    options.training = name.starts_with("train");
    Operator op(stream(), fixture.metadata.at(name), inputs, options);
    Tensors tensors;
    for (const auto& [operand, role, spec] : op.operands()) {
      const DeviceTensor& made = tensors.emplace(operand, shifted(spec, offset)).first->second;
      if (role != Role::output && role != Role::gradient)
        made.write(stream(), stored(operand)->second);
    }
    run_both_passes(op, tensors);
    const double tolerance = dtype == DType::f64   ? 1e-12
                             : dtype == DType::f32 ? 1e-5
                             : dtype == DType::f16 ? 2e-3
                                                   : 1.6e-2;
    for (const auto& [operand, role, spec] : op.operands()) {
      const Tensor& expected = stored(role == Role::statistic ? "new_" + operand : operand)->second;
      EXPECT_EQ(spec.shape, expected.shape()) << operand;
      EXPECT_LT(relative_error(read(tensors.at(operand)), doubles_of(expected)), tolerance)
          << operand;
    }
  }
};

TEST_P(Operators, MatchPyTorchInEveryTypeLayoutAndAlignment) {
  const TensorArchive fixture =
      read_safetensors(source_dir() / "tests/session/operator/pytorch.safetensors");
  ASSERT_GE(fixture.metadata.size(), 20);
  int offset = 0;
  for (const auto& entry : fixture.metadata) {
    for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
      for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
        offset = (offset + 1) % 3;
        SCOPED_TRACE(fmt::format("{} in {}, layout {}, offset {}", entry.first, name_of(dtype),
                                 static_cast<int>(layout), offset));
        EXPECT_NO_THROW(check_case(fixture, entry.first, dtype, layout, offset));
      }
    }
  }
}

TEST_P(Operators, MaxPoolingGivesTheGoldenNumbers) {
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    const auto x = DeviceTensor::from(
        stream(), Tensor::from(golden::input, {2, 2, 10, 10}).to(DType::f32, layout));
    Operator pool(stream(), "max_pool: {kernel: 3, stride: 1}", x.spec(), with_gradients);
    const DeviceTensor y = filled(pool.spec("y"), NAN);
    const DeviceTensor dx = filled(x.spec(), NAN);
    pool.forward({{"x", x}, {"y", y}});
    pool.backward({{"dy", y}, {"dx", dx}});
    EXPECT_EQ(read(y), Values(golden::output.begin(), golden::output.end()));
    const Values gradient = read(dx);
    for (std::size_t i = 0; i < gradient.size(); ++i)
      EXPECT_NEAR(gradient[i], golden::gradient[i], 5e-6) << i;
  }
}

// Channels first, a GPU has other kernels than a network's. These shapes cross their strips.
TEST_P(Operators, GiveTheSameInBothLayouts) {
  for (const char* layer :
       {"max_pool: {kernel: 2}", "max_pool: {kernel: 3, stride: 2, padding: 1}",
        "max_pool: {kernel: 3, stride: 1, nan: ignore}", "avg_pool: {kernel: 2, ceil: true}",
        "avg_pool: {kernel: 3, stride: 2, padding: 1, count_padding: false}",
        "avg_pool: {kernel: 3, stride: 1}", "max_pool: {kernel: 3, stride: 1, padding: 1}",
        "global_avg_pool", "softmax", "softmax: {axis: 3}", "elu"}) {
    for (const Shape& shape : {Shape{2, 3, 37, 40}, Shape{1, 8, 18, 7}, Shape{2, 2, 5, 142}}) {
      for (const DType dtype : {DType::f32, DType::f16}) {
        Operator first(stream(), layer, {shape, dtype}, with_gradients);
        Operator last(stream(), layer, {shape, dtype, Layout::channels_last}, with_gradients);
        const Tensors a = random_operands(first);
        const Tensors b = random_operands(last);
        run_both_passes(first, a);
        run_both_passes(last, b);
        for (const char* result : {"y", "dx"}) {
          EXPECT_LT(relative_error(read(a.at(result)), read(b.at(result))),
                    dtype == DType::f32 ? 1e-6 : 1e-3)
              << result << " of " << layer << " on " << to_string(first.spec("x"));
        }
      }
    }
  }
}

TEST_P(Operators, BlendTheirResultsIntoTheOutputs) {
  const DeviceTensor x = tensor({0, 1}, {1, 2});
  Operator op(stream(), "tanh", x.spec(), with_gradients);
  const DeviceTensor y = filled(x.spec(), NAN);
  op.forward({{"x", x}, {"y", y}}, {.alpha = 2});
  EXPECT_LT(relative_error(read(y), {0, 2 * std::tanh(1)}), 1e-6);
  op.forward({{"x", x}, {"y", y}}, {.alpha = -1, .beta = 3});
  EXPECT_LT(relative_error(read(y), {0, 5 * std::tanh(1)}), 1e-6);

  // The gradient follows from tanh's own result, not from the blend.
  const DeviceTensor dx = tensor({10, 20}, {1, 2});
  op.backward({{"dy", filled(x.spec(), 1)}, {"dx", dx}}, {.beta = 1});
  EXPECT_LT(relative_error(read(dx), {11, 21 - std::pow(std::tanh(1), 2)}), 1e-6);
}

TEST_P(Operators, WorkInPlace) {
  for (const char* layer : {"gelu", "avg_pool: {kernel: 3, stride: 1, padding: 1}", small_conv}) {
    Operator op(stream(), layer, {{2, 8, 5, 5}, DType::f32, Layout::channels_last}, with_gradients);
    const Tensors apart = random_operands(op);
    run_both_passes(op, apart);
    for (const auto& [output, input] : {std::pair{"y", "x"}, {"dx", "dy"}, {"dx", "x"}}) {
      Tensors shared = random_operands(op);
      shared.at(output) = shared.at(input);
      run_both_passes(op, shared);
      for (const auto& [name, role, spec] : op.operands()) {
        if (role != Role::output && role != Role::gradient) continue;
        EXPECT_LT(relative_error(read(shared.at(name)), read(apart.at(name))), 1e-6)
            << name << " of " << layer << " with " << output << " in " << input;
      }
    }
  }
}

TEST_P(Operators, FollowAReplayedForwardPassWithAGradientInPlace) {
  const DeviceTensor x = filled({{1, 2}}, 0);
  const DeviceTensor y = filled(x.spec(), 0);
  const DeviceTensor dy = filled(x.spec(), 1);
  Operator op(stream(), "gelu", x.spec(), with_gradients);
  const Work replay = capture([&] { op.forward({{"x", x}, {"y", y}}); });
  for (const double far : {-20, 20, -20}) {
    x.write(stream(), Tensor::from(Values{far, far}, {1, 2}));
    replay();
    op.backward({{"dy", dy}, {"dx", x}});
    EXPECT_NEAR(read(x)[0], far > 0 ? 1 : 0, 1e-6);
  }
}

TEST_P(Operators, KeepNoTensorWithoutGradients) {
  auto memory = std::make_shared<DeviceTensor>(tensor({-1, 2}, {1, 2}));
  Operator op(stream(), "relu", memory->spec());
  {
    const DeviceTensor x = DeviceTensor::view(device(), memory->data(), memory->spec(), memory);
    op.forward({{"x", x}, {"y", x}});
  }
  EXPECT_EQ(memory.use_count(), 1);
  EXPECT_EQ(read(*memory), (Values{0, 2}));
}

TEST_P(Operators, LeaveMinusInfinityInAWindowOfPaddingAlone) {
  Operator op(stream(),
              "conv: {channels: 1, kernel: 1, bias: false}, relu, max_pool: {kernel: 2, dilation: "
              "3, padding: 1}",
              {{1, 1, 2}});
  const DeviceTensor y = filled(op.spec("y"), 7);
  op.forward({{"x", filled(op.spec("x"), 1)}, {"weight", filled(op.spec("weight"), 1)}, {"y", y}});
  EXPECT_EQ(read(y), Values{-INFINITY});
}

TEST_P(Operators, CanBeTunedOnCudasDefaultStream) {
  if (!device().is_gpu()) GTEST_SKIP() << "only a GPU has one";
  const TempDir empty_cache;
  const char* usual = std::getenv("XDG_CACHE_HOME");
  const std::string restored = usual == nullptr ? "" : usual;
  setenv("XDG_CACHE_HOME", empty_cache.path().c_str(), 1);
  const DeviceStream legacy = DeviceStream::adopt(device(), nullptr);
  Operator op(legacy, "linear: {features: 1, bias: false}", {{1, 64}});
  setenv("XDG_CACHE_HOME", restored.c_str(), 1);
  const DeviceTensor ones = filled({{1, 64}}, 1);
  const DeviceTensor y = filled(op.spec("y"), NAN);
  op.forward({{"x", ones}, {"weight", ones}, {"y", y}});
  EXPECT_EQ(doubles_of(y.read(legacy)), Values{64});
}

TEST_P(Operators, ComputeAnyOfTheGradientsAsOftenAsAsked) {
  const std::string layers =
      std::string(small_conv) + ", group_norm: {groups: 2}, max_pool: {kernel: 2}";
  Operator op(stream(), layers, {{2, 3, 6, 6}}, with_gradients);
  const Tensors all = random_operands(op);
  run_both_passes(op, all);
  for (const char* name : {"0.dweight", "dx", "1.dbias", "dx"}) {
    const DeviceTensor one = filled(op.spec(name), NAN);
    op.backward({{"dy", all.at("dy")}, {name, one}});
    EXPECT_LT(relative_error(read(one), read(all.at(name))), 1e-6) << name;
  }
}

TEST_P(Operators, FuseAConvolutionWithItsActivationAndPooling) {
  const std::string layers = std::string(small_conv) + ", relu, max_pool: {kernel: 2}";
  const TensorSpec x{{2, 8, 6, 6}, DType::f32, Layout::channels_last};
  EXPECT_EQ(Operator(stream(), layers, x, {.tuning = Tuning::off}).kernels().size(),
            runs_reference_loops(device()) ? 3 : 1);
  EXPECT_EQ(Operator(stream(), layers, x, {.tuning = Tuning::off, .fuse = false}).kernels().size(),
            3);
}

TEST_P(Operators, KeepFloat32ExactWithoutTensorCores) {
  const TensorSpec x{{8, 64, 16, 16}, DType::f32, Layout::channels_last};
  Operator op(stream(), "conv: {channels: 64, kernel: 1, bias: false}", x,
              {.tuning = Tuning::off, .tensor_cores = false, .tf32 = true});
  const DeviceTensor y = filled(op.spec("y"), NAN);
  op.forward({{"x", filled(x, 1 + 0x1p-12)}, {"weight", filled(op.spec("weight"), 1)}, {"y", y}});
  EXPECT_EQ(read(y)[0], 64 + 0x1p-6);  // TF32 gives 64.
}

TEST_P(Operators, ConvolveWithoutTensorCoresOrWorkspace) {
  const TensorSpec x{
      {4, 16, 9, 9}, device().is_gpu() ? DType::f16 : DType::f32, Layout::channels_last};
  Operator usual(stream(), small_conv, x, with_gradients);
  const Tensors expected = random_operands(usual);
  run_both_passes(usual, expected);
  const bool repacks_weights = !device().is_gpu() && !runs_reference_loops(device());
  for (const bool tensor_cores : {true, false}) {
    OperatorOptions options = with_gradients;
    options.tensor_cores = tensor_cores;
    options.workspace_limit = tensor_cores ? 0 : 1 << 20;
    if (repacks_weights && tensor_cores) {
      EXPECT_TRUE(fails_with(ErrorCode::unsupported, {"workspace limit", "conv"},
                             [&] { Operator(stream(), small_conv, x, options); }));
      continue;
    }
    Operator limited(stream(), small_conv, x, options);
    const Tensors found = random_operands(limited);
    run_both_passes(limited, found);
    for (const char* name : {"y", "dx", "dweight", "dbias"}) {
      EXPECT_LT(relative_error(read(found.at(name)), read(expected.at(name))), 2e-3) << name;
    }
  }
}

TEST_P(Operators, CanBeCapturedOnTheCallersStream) {
  if (!device().is_gpu()) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"no streams"},
                           [&] { DeviceStream::adopt(device(), nullptr); }));
    return;
  }
#ifdef WITH_CUDA
  cudaStream_t native = nullptr;
  ASSERT_EQ(cudaStreamCreate(&native), cudaSuccess);
  Operator op(DeviceStream::adopt(device(), native),
              "conv: {channels: 64, kernel: 3}, relu, flatten, linear: {features: 64}",
              {{8, 64, 16, 16}}, with_gradients);
  const Tensors replayed = random_operands(op);
  const Tensors direct = random_operands(op);

  // The very first call, in the strictest mode, and with a blend, for which it has to allocate.
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_NO_THROW(run_both_passes(op, replayed, {.beta = 1}));
  ASSERT_EQ(cudaStreamEndCapture(native, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&replay, graph, 0), cudaSuccess);
  for (int i = 0; i < 3; ++i) {
    ASSERT_EQ(cudaGraphLaunch(replay, native), cudaSuccess);
    run_both_passes(op, direct, {.beta = 1});
  }
  ASSERT_EQ(cudaStreamSynchronize(native), cudaSuccess);
  for (const char* name : {"y", "dx", "0.dweight"}) {
    EXPECT_LT(relative_error(read(replayed.at(name)), read(direct.at(name))), 1e-6) << name;
  }
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(native);  // Before the operator, which must not mind.
#endif
}

TEST_P(Operators, RefuseMistakesByName) {
  Operator op(stream(), small_conv, {{1, 2, 4, 4}}, with_gradients);
  const Tensors t = random_operands(op);
  const Operand x{"x", t.at("x")};
  const Operand y{"y", t.at("y")};
  const Operand weight{"weight", t.at("weight")};
  const Operand bias{"bias", t.at("bias")};
  const Operand dy{"dy", t.at("dy")};
  const auto refused = [](std::string_view part, const Work& call) {
    return fails_with(ErrorCode::invalid_argument, {part}, call);
  };
  const Values before = read(y.tensor);
  EXPECT_TRUE(refused("needs 'bias', which is f32 8", [&] { op.forward({x, weight, y}); }));
  EXPECT_TRUE(refused("no operand 'w'; it has x, weight", [&] { op.forward({{"w", x.tensor}}); }));
  EXPECT_TRUE(refused("'x' is given twice", [&] { op.forward({x, x, weight, bias, y}); }));
  EXPECT_TRUE(refused("'dy' is no operand of the forward", [&] { op.forward({x, dy}); }));
  EXPECT_TRUE(refused("channels last; expected f32 1x2x4x4, channels first", [&] {
    op.forward({{"x", random({{1, 2, 4, 4}, DType::f32, Layout::channels_last})}, weight, bias, y});
  }));
  EXPECT_TRUE(refused("forward pass first", [&] { op.backward({dy, {"dx", x.tensor}}); }));
  EXPECT_EQ(read(y.tensor), before);

  op.forward({x, weight, bias, y});
  EXPECT_TRUE(refused("such as 'dx'", [&] { op.backward({dy}); }));
  EXPECT_TRUE(refused("'dx' and 'dbias' overlap", [&] {
    op.backward({dy,
                 {"dx", t.at("dx")},
                 {"dbias", DeviceTensor::view(device(), t.at("dx").data(), op.spec("dbias"))}});
  }));
  EXPECT_TRUE(refused("option 'gradients'", [&] {
    Operator(stream(), "relu", {{1, 2}}).backward({});
  }));
  EXPECT_TRUE(refused("two inputs or more", [&] { Operator(stream(), "add", {{1, 2}}); }));
  EXPECT_TRUE(refused("just the name 'add'",
                      [&] { Operator(stream(), "add: {}", std::vector(2, x.tensor.spec())); }));
  EXPECT_TRUE(refused("1 to 4 more", [&] { Operator(stream(), "relu", {Shape(6, 2)}); }));
  EXPECT_TRUE(refused("no axis of size 0", [&] { Operator(stream(), "relu", {{0, 2}}); }));
  EXPECT_TRUE(refused("input is u8 1x2", [&] { Operator(stream(), "relu", {{1, 2}, DType::u8}); }));
  EXPECT_TRUE(refused("a multiple of 4", [&] {
    DeviceTensor::view(device(), static_cast<char*>(x.tensor.data()) + 1, {{2}});
  }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"max_pool", "'padding' is 4"}, [&] {
    Operator(stream(), "max_pool: {kernel: 3, padding: 4}", {{1, 1, 9, 9}});
  }));
}

TEST(TensorSpec, KnowsALayoutByItsStrides) {
  const Shape shape{2, 3, 4, 5};
  EXPECT_EQ(TensorSpec::strided(shape, {60, 20, 5, 1}, DType::f32).layout, Layout::channels_first);
  EXPECT_EQ(TensorSpec::strided(shape, {60, 1, 15, 3}, DType::f32).layout, Layout::channels_last);
  EXPECT_EQ(TensorSpec::strided({1, 3, 4}, {999, 1, 3}, DType::f32).layout, Layout::channels_last);
  EXPECT_TRUE(fails_with(ErrorCode::unsupported, {"[120, 40, 10, 2]"}, [&] {
    TensorSpec::strided(shape, {120, 40, 10, 2}, DType::f32);
  }));
}

INSTANTIATE_TEST_SUITE_P(On, Operators, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
