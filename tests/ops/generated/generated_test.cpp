// The GPU's generated kernels, without a GPU. NVRTC has to compile them, and the host's compiler
// runs the same text with a thread for each of a block's.

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cuda/generated/nvrtc.hpp"
#include "backends/cuda/generated/schedule.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ops/formula/formula.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/generated/emulator.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/expand_depthwise.hpp"
#include "ops/nn/pool.hpp"
#include "ops/nn/product_pair.hpp"
#include "ops/random_formula.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using cuda::GeneratedPlan;
using cuda::GeneratedStage;

constexpr std::array dtypes{DType::f16, DType::f32, DType::bf16, DType::f64, DType::f16};

TEST(GeneratedKernels, MatchTheReferenceOnTheHost) {
  constexpr int count = 40;
  for (const int multiprocessors : {1, 132}) {
    const auto emulator = std::make_shared<Emulator>(multiprocessors);
    Executor executor(emulator);
    for (int seed = multiprocessors % 2; seed < count && !HasFailure(); seed += 2) {
      RandomFormula formula(seed, dtypes[seed % dtypes.size()]);
      check_kernels(executor, formula.problem, {}, formula.operands, NonFinite::same);
    }
    // A sum of so many rows is split between blocks.
    const TensorType rows{DType::f32, {3, 8, 40, 30}};
    HostOperands operands{
        {uniform(rows.shape, 1, 2, Random(0, RandomUse::filler)).to(rows.dtype, rows.layout)},
        {Tensor({8})}};
    check_kernels(executor, {&formula_op, repetition(), {rows}, {rows.with(Shape{8})}}, {},
                  operands, NonFinite::same);
    EXPECT_GT(emulator->split_sums, 0);
  }
}

struct Picker {
  Random random;
  int draws = 0;

  int64_t operator()(const Ints& choices) {
    return choices[below(choices.size(), random.at(draws++).word[0])];
  }

  Activation activation() { return {static_cast<Activation::Kind>((*this)({0, 1, 2, 6, 7, 8}))}; }
};

void slide(WindowAxis& a) { a.out = (a.before + a.in + a.after - a.span()) / a.stride + 1; }

/// Any of the three passes, with any window that is served.
Problem random_depthwise(int seed) {
  Picker pick{Random(seed, RandomUse::filler)};
  Window window{.rank = 2};
  for (WindowAxis* a : {&window.height, &window.width}) {
    *a = {.kernel = pick({1, 2, 3, 5, 7}),
          .stride = pick({1, 1, 2, 3}),
          .dilation = pick({1, 1, 1, 2})};
    a->before = pick({0, a->span() / 2, a->span() / 2, a->span() - 1});
    a->after = pick({0, a->span() / 2, a->span() + 1});
    a->in = std::max(pick({2, 7, 12, 23}), a->span() - a->before - a->after);
    slide(*a);
  }
  const int64_t channels = pick({3, 8, 10, 36, 134});
  const DType dtype = dtypes[seed / 4 % 3];
  const TensorType x{dtype, {pick({1, 3}), channels, window.height.in, window.width.in}};
  const TensorType y = x.with(window.output_shape(x.shape[0], channels));
  const TensorType weight{dtype, {channels, 1, window.height.kernel, window.width.kernel}};
  Attrs attrs = ConvSettings{window, channels};
  if (seed % 4 == 0) return {&conv_data_grad_op, attrs, {y, weight}, {x}};
  if (seed % 4 == 1) return {&conv_weight_grad_op, attrs, {y, x}, {weight}};
  if (seed % 4 == 2) return {&conv_op, attrs, {x, weight}, {y, {DType::f32, {2, channels}}}};
  attrs.set(Activation{static_cast<Activation::Kind>(seed / 4 % 9), 0.5});
  return {&conv_op, attrs, {x, weight, {dtype, {channels}}}, {y}};
}

Problem random_expansion(int seed) {
  Picker pick{Random(seed, RandomUse::filler)};
  Window window{.rank = 2};
  for (WindowAxis* a : {&window.height, &window.width}) {
    *a = {.kernel = pick({2, 3, 3, 5}), .stride = pick({1, 2})};
    a->before = pick({0, a->kernel / 2, a->kernel - 1});
    a->after = pick({0, a->kernel / 2, a->kernel + 1});
    a->in = pick({5, 7, 11});
    slide(*a);
  }
  const DType dtype = seed % 3 == 0 ? DType::bf16 : DType::f16;
  const int64_t in = window.volume() > 9 ? pick({8, 40}) : pick({16, 24, 32, 96});
  const int64_t wide = pick({24, 64, 72});
  const TensorType x{dtype, {pick({1, 3}), in, window.height.in, window.width.in}};
  const auto bias = [&] { return pick({0, 1, 1}) == 1 ? x.with(Shape{wide}) : TensorType(); };
  return {&expand_depthwise_op,
          {ConvSettings{window, wide}, pick.activation(), ExpansionSettings{pick.activation()}},
          {x,
           x.with(Shape{wide, 1, window.height.kernel, window.width.kernel}),
           bias(),
           {},
           x.with(Shape{wide, in, 1, 1}),
           bias()},
          {x.with(window.output_shape(x.shape[0], wide))}};
}

Problem random_pair(int seed) {
  Picker pick{Random(seed, RandomUse::filler)};
  const TensorType x{seed % 3 == 0 ? DType::bf16 : DType::f16,
                     {pick({1, 3}), pick({32, 64}), pick({5, 83})}};
  const auto with_channels = [&](int64_t channels) {
    return x.with(Shape{x.shape[0], channels, x.shape[2]});
  };
  const auto maybe = [&](const TensorType& type) {
    return pick({0, 1, 1}) == 1 ? type : TensorType();
  };
  const int64_t middle = pick({64, 96, 256});
  const int64_t out = pick({32, 64});
  const TensorType bias = x.with(Shape{middle});
  const Types shortcut = seed % 2 == 0
                             ? Types{maybe(with_channels(middle)), {}, {}, {}}
                             : Types{{}, with_channels(32), x.with(Shape{middle, 32}), maybe(bias)};
  return {&product_pair_op,
          {pick.activation(), NextActivation{pick.activation()}},
          {x, x.with(Shape{middle, x.shape[1]}), maybe(bias), shortcut[0], shortcut[1], shortcut[2],
           shortcut[3], x.with(Shape{out, middle}), maybe(x.with(Shape{out}))},
          {with_channels(out), maybe(with_channels(middle))}};
}

/// Any pass of a narrow convolution, with any epilogue. Its images have about `side` pixels a side.
Problem random_narrow(int seed, int64_t side, int64_t least_batch = 2) {
  Picker pick{Random(seed, RandomUse::filler)};
  enum Kind { data_grad, weight_grad, sums, epilogue, pool, winners, kinds };
  const int kind = seed % kinds;
  const int64_t channels = kind == data_grad ? pick({8, 24, 72}) : pick({1, 3, 3, 4, 8, 24, 40});
  const int64_t filters = kind == data_grad ? pick({8, 24, 32}) : pick({8, 24, 56, 64, 136});
  Window window{.rank = 2};
  Window pooling{.rank = 2};
  for (const int i : {0, 1}) {
    WindowAxis& a = window.axis(i);
    a.kernel = channels < 8 ? pick({2, 3, 4, 7}) : pick({2 - i, 2, 3, 3});
    a.stride = kind == data_grad ? 1 : std::min(pick({1, 1, 2, 2, 4}), a.kernel);
    a.before = pick({0, a.kernel / 2, a.kernel / 2, a.kernel});
    a.after = pick({0, a.kernel / 2, a.kernel + 1});
    a.in = side + (channels % 2 == 1 && i == 1 ? pick({0, 2, 4}) : pick({0, 1, 3, 7}));
    slide(a);
    const int64_t size = std::min(pick({2, 3, 4}), a.out);
    const int64_t padding = pick({0, size / 2});
    pooling.axis(i) = {a.out, 0, size, pick({1, 2, 2}), 1, padding, padding};
    slide(pooling.axis(i));
    // As with `ceil`.
    if (WindowAxis& p = pooling.axis(i); p.source(p.out, 0) < p.in && p.overhang() < 0)
      p.out += pick({0, 1});
  }
  const DType dtype = seed / kinds % 3 == 2 ? DType::bf16 : DType::f16;
  const TensorType x{dtype,
                     {least_batch + pick({0, 1}), channels, window.height.in, window.width.in}};
  const TensorType y = x.with(window.output_shape(x.shape[0], filters));
  const TensorType weight{dtype, {filters, channels, window.height.kernel, window.width.kernel}};
  Attrs attrs = ConvSettings{window};
  if (kind == data_grad) return {&conv_data_grad_op, attrs, {y, weight}, {x}};
  if (kind == weight_grad) return {&conv_weight_grad_op, attrs, {y, x}, {weight}};
  if (kind == sums) return {&conv_op, attrs, {x, weight}, {y, {DType::f32, {2, filters}}}};
  const auto maybe = [&](const TensorType& type) {
    return pick({0, 1}) == 1 ? type : TensorType();
  };
  const TensorType bias = maybe(x.with(Shape{filters}));
  attrs.set(kind == epilogue ? pick.activation() : Activation{Activation::Kind(pick({0, 1}))});
  if (kind == epilogue) return {&conv_op, attrs, {x, weight, bias, maybe(y)}, {y}};
  attrs.set(PoolSettings{pooling});
  const TensorType maxima = x.with(pooling.output_shape(x.shape[0], filters));
  return {&conv_pool_op,
          attrs,
          {x, weight, bias},
          {maxima, kind == winners ? maxima.with(DType::u8) : TensorType()}};
}

void check_on_random_values(Executor& executor, const Problem& problem, int seed,
                            std::string_view candidates = "generated") {
  HostOperands operands;
  for (const TensorType& type : problem.inputs) {
    const Random random(seed, RandomUse::filler, operands.inputs.size());
    // Unless sums stay near 1, a second product magnifies the rounding of the first.
    const float bound = problem.is(product_pair_op) && type.rank() == 2 ? 0.125 : 1;
    Tensor values = type.present() ? uniform(type.shape, -bound, bound, random) : Tensor();
    // Rounding would change the winners of a pooling, unless the sums are small whole numbers.
    if (type.present() && problem.is(conv_pool_op)) {
      for (float& value : values.values()) value = std::round(value);
    }
    operands.inputs.push_back(type.present() ? values.to(type.dtype, type.layout) : values);
  }
  for (const TensorType& type : problem.outputs)
    operands.outputs.push_back(type.present() ? Tensor(type.shape, type.dtype, type.layout)
                                              : Tensor());
  check_kernels(executor, problem, {.tuning = Tuning::full}, operands, NonFinite::same, candidates);
}

/// Scores of `windows` × `heads` matrices, plus a bias for each head and a mask for each window.
Problem biased_scores(int64_t tokens, int64_t windows, int64_t heads) {
  const Types inputs{{DType::f16, {9, tokens, windows, heads, tokens}},
                     {DType::f32, {1, tokens, 1, heads, tokens}},
                     {DType::f32, {1, tokens, windows, 1, tokens}}};
  FormulaBuilder builder(inputs);
  const Term sum = builder.input(0) + builder.input(1) + builder.input(2);
  return {&formula_op, builder.finish("biased", {sum}), inputs, {inputs[0]}};
}

TEST(GeneratedKernels, KeepSharedTablesInRegisters) {
  const Problem problem = biased_scores(17, 2, 3);
  std::size_t scratch = 0;
  const cuda::Schedule schedule = cuda::schedules_for(problem, 132, scratch).at(0);
  EXPECT_EQ(schedule.pace_of(1), cuda::Pace::fixed);
  EXPECT_EQ(schedule.pace_of(2), cuda::Pace::fixed);
  Executor executor(std::make_shared<Emulator>(2));
  check_on_random_values(executor, problem, 0, "");
  check_on_random_values(executor, biased_scores(16, 1, 3), 1, "");
}

TEST(GeneratedKernels, ConvolveDepthwiseAsTheReferenceDoes) {
  for (int seed = 0; seed < 36 && !HasFailure(); ++seed) {
    Executor executor(std::make_shared<Emulator>(seed % 3 == 0 ? 4 : 1));
    check_on_random_values(executor, random_depthwise(seed), seed);
  }
}

TEST(GeneratedKernels, ExpandAndConvolveAsTheReferenceDoes) {
  for (int seed = 0; seed < 8 && !HasFailure(); ++seed) {
    Executor executor(std::make_shared<Emulator>(seed % 2 + 1));
    check_on_random_values(executor, random_expansion(seed), seed);
  }
}

TEST(GeneratedKernels, MultiplyInPairsAsTheReferenceDoes) {
  Executor executor(std::make_shared<Emulator>(1));
  for (int seed = 0; seed < 4 && !HasFailure(); ++seed)
    check_on_random_values(executor, random_pair(seed), seed);
}

TEST(GeneratedKernels, ConvolvePatchesAsTheReferenceDoes) {
  for (int seed = 0; seed < 18 && !HasFailure(); ++seed) {
    Executor executor(std::make_shared<Emulator>(seed % 5 == 0 ? 4 : 1));
    check_on_random_values(executor, random_narrow(seed, seed % 4 == 0 ? 20 : 8), seed);
  }
}

TEST(GeneratedKernels, PatchesMatchTheReferenceOn_cuda) {
  const std::optional<Device> device = find_device("cuda");
  if (!device) GTEST_SKIP() << "no GPU";
  Executor executor(Internals::backend(*device));
  if (!executor.backend().info().description.starts_with("NVIDIA H"))
    GTEST_SKIP() << "it needs Hopper";
  for (int seed = 0; seed < 18 && !HasFailure(); ++seed)
    check_on_random_values(executor, random_narrow(seed, seed % 4 == 0 ? 40 : 8), seed);
  // With so many images, each block goes through several tiles.
  for (int seed = 0; seed < 6 && !HasFailure(); ++seed)
    check_on_random_values(executor, random_narrow(seed, 8, 900), seed);
}

TEST(GeneratedKernels, FusedProductsMatchTheReferenceOn_cuda) {
  const std::optional<Device> device = find_device("cuda");
  if (!device) GTEST_SKIP() << "no GPU";
  Executor executor(Internals::backend(*device));
  const std::vector<Rewrite> rules = executor.backend().rewrites();
  for (int seed = 0; seed < 14 && !HasFailure(); ++seed) {
    if (includes(rules, Rewrite::expansion))
      check_on_random_values(executor, random_expansion(seed), seed);
    if (includes(rules, Rewrite::product_pair))
      check_on_random_values(executor, random_pair(seed), seed);
  }
}

TEST(GeneratedKernels, CompileForEveryKindOfGpu) {
  const TempDir cache;
  setenv("XDG_CACHE_HOME", (cache / "").c_str(), 1);
  // The last is a GPU that no NVRTC knows yet, and gets PTX.
  constexpr std::array capabilities{75, 80, 90, 990};
  for (int seed = 0; seed < 26; ++seed) {
    const int capability = seed < 23 ? capabilities[seed % capabilities.size()] : 90;
    const Problem problem = seed < 16    ? RandomFormula(seed, dtypes[seed % dtypes.size()]).problem
                            : seed <= 20 ? random_depthwise(seed)
                            : seed == 21 ? random_expansion(seed)
                            : seed == 22 ? random_pair(seed)
                                         : random_narrow(seed, 8);
    for (const GeneratedPlan plan = plans_for(problem, 132).at(0);
         const GeneratedStage& stage : plan.stages) {
      const std::string source = stage.intrinsics() + stage.source;
      const std::string code = cuda::compile_source(source, capability);
      EXPECT_EQ(code.starts_with("\177ELF"), capability < 990);
      EXPECT_NE(code.find(cuda::generated_kernel_name), std::string::npos);
      EXPECT_EQ(cuda::compile_source(source, capability), code);
    }
  }
}

}  // namespace
}  // namespace convolt::test
