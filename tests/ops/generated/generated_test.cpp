// The GPU's generated kernels, without a GPU. NVRTC has to compile them, and the host's compiler
// runs the same text with a thread for each of a block's.

#include <dlfcn.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <barrier>
#include <fstream>
#include <thread>

#include "backends/cuda/generated/depthwise.hpp"
#include "backends/cuda/generated/expand_depthwise.hpp"
#include "backends/cuda/generated/formula.hpp"
#include "backends/cuda/generated/nvrtc.hpp"
#include "backends/cuda/generated/product_pair.hpp"
#include "core/half.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ops/formula/formula.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/expand_depthwise.hpp"
#include "ops/nn/product_pair.hpp"
#include "ops/random_formula.hpp"
#include "runtime/host_backend.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using cuda::GeneratedPlan;
using cuda::GeneratedStage;

/// What the source calls for what it can't do by itself.
struct Host {
  void (*synchronize)(void* barrier);
  float (*widen)(int is_bf16, uint16_t bits);
  uint16_t (*narrow)(int is_bf16, float value);
};

constexpr const char* host_intrinsics = R"(
#define __device__
#define __global__
#define __launch_bounds__(threads, blocks)
#define memcpy __builtin_memcpy
#define __shared__ static
struct Host { void (*synchronize)(void*); float (*widen)(int, unsigned short); unsigned short (*narrow)(int, float); };
struct Place { unsigned x; };
static thread_local Place threadIdx, blockIdx;
static thread_local const Host* host;
static thread_local void* barrier;
struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };
static float widen(f16 x) { return host->widen(0, x.bits); }
static float widen(bf16 x) { return host->widen(1, x.bits); }
static void put(f16& y, float x) { y.bits = host->narrow(0, x); }
static void put(bf16& y, float x) { y.bits = host->narrow(1, x); }
static float infinity() { return __builtin_inff(); }
static float quick_exp2(float x) { return __builtin_exp2f(x); }
static float quick_log2(float x) { return __builtin_log2f(x); }
static float quick_reciprocal(float x) { return 1 / x; }
static void await_inputs() {}
static void __syncthreads() { host->synchronize(barrier); }
template <class T> static T __shfl_xor_sync(unsigned, T value, int step) {
  static T values[2][1024];
  static thread_local int turn;
  values[turn ^= 1][threadIdx.x] = value;
  __syncthreads();
  return step < 32 ? values[turn][threadIdx.x ^ step] : __builtin_nan("");
}
static float larger(float x, float limit) { return x < limit ? limit : x; }
static float smaller(float x, float limit) { return x > limit ? limit : x; }
struct Fragment { float at[4]; };
template <class T> static Fragment multiply_add(T, const unsigned (&a)[4], unsigned b0, unsigned b1, Fragment c) {
  static T left[1024][8], right[1024][4];
  const unsigned b[] = {b0, b1}, warp = threadIdx.x / 32 * 32, lane = threadIdx.x % 32;
  __syncthreads();
  memcpy(left[threadIdx.x], a, 16);
  memcpy(right[threadIdx.x], b, 8);
  __syncthreads();
  for (int i = 0; i < 4; ++i) for (int k = 0; k < 16; ++k) {
    c.at[i] += widen(left[warp + lane / 4 * 4 + k % 8 / 2][k / 8 * 4 + i / 2 * 2 + k % 2]) *
               widen(right[warp + (lane % 4 * 2 + i % 2) * 4 + k % 8 / 2][k / 8 * 2 + k % 2]);
  }
  return c;
}
template <class T> static unsigned put_pair(T, float low, float high) {
  T pair[2];
  put(pair[0], low);
  put(pair[1], high);
  return pair[0].bits | unsigned(pair[1].bits) << 16;
}
static void* dynamic_shared() { alignas(16) static char memory[160 << 10]; return memory; }
#define MATH(name) template <class T> static T name(T x) { return __builtin_##name(x); }
MATH(exp) MATH(expm1) MATH(log) MATH(log1p) MATH(tanh) MATH(erf) MATH(fabs) MATH(sqrt) MATH(floor)
template <class T> static T rsqrt(T x) { return 1 / __builtin_sqrt(x); }
template <class T> static T fmod(T a, T b) { return __builtin_fmod(a, b); }
template <class T> static T fmax(T a, T b) { return __builtin_fmax(a, b); }
)";

constexpr const char* host_entry = R"(
extern "C" void start(const Host* own, void* all, unsigned thread, unsigned blocks, void* addresses) {
  host = own;
  barrier = all;
  threadIdx.x = thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    generated(*static_cast<Addresses*>(addresses));
    __syncthreads();
  }
}
)";

std::vector<GeneratedPlan> plans_for(const Problem& problem, int multiprocessors) {
  if (problem.formula()) return {cuda::formula_plan(problem, multiprocessors)};
  if (problem.is(expand_depthwise_op))
    return cuda::expand_depthwise_plans(problem, multiprocessors);
  if (problem.is(product_pair_op)) return {cuda::product_pair_plan(problem, multiprocessors)};
  return cuda::depthwise_plans(problem, multiprocessors);
}

/// A device whose one kernel for each problem is a generated one.
class Emulator : public HostBackend {
 public:
  explicit Emulator(int multiprocessors)
      : HostBackend("emulator", ""), multiprocessors_(multiprocessors) {}

  std::vector<Candidate> candidates(const Problem& problem, const KernelOptions&,
                                    Stream&) override {
    const std::vector<GeneratedPlan> plans = plans_for(problem, multiprocessors_);
    const GeneratedPlan& plan = plans.at(problem.input().size() % plans.size());
    std::vector<Stage> stages;
    stages.reserve(plan.stages.size());
    for (const GeneratedStage& stage : plan.stages) stages.push_back({emulated(stage)});
    split_sums += plan.stages.size() > 1 ? 1 : 0;
    Kernel kernel = chained(stages);
    kernel.scratch_bytes = plan.scratch_bytes;
    return only("generated", kernel);
  }

  int split_sums = 0;

 private:
  Kernel emulated(const GeneratedStage& stage) {
    const std::string file = dir_ / fmt::format("{}", files_++);
    std::ofstream(file + ".cpp") << host_intrinsics << stage.source << host_entry;
    // A pack that isn't aligned would stop a GPU too.
    const std::string command = fmt::format(
        "'{}' -std=c++17 -w -shared -fPIC -fsanitize=alignment,bounds "
        "-fsanitize-undefined-trap-on-error '{}.cpp' -o '{}.so'",
        CONVOLT_HOST_COMPILER, file, file);
    // NOLINTNEXTLINE(bugprone-command-processor): the command is our own
    if (std::system(command.c_str()) != 0) throw std::runtime_error(stage.source);
    using Entry = void (*)(const Host*, void*, unsigned, unsigned, void*);
    const auto entry =
        reinterpret_cast<Entry>(dlsym(dlopen((file + ".so").c_str(), RTLD_NOW), "start"));
    return {[=](const Launch& launch) {
      static constexpr Host host{
          [](void* barrier) { static_cast<std::barrier<>*>(barrier)->arrive_and_wait(); },
          [](int is_bf16, uint16_t bits) {
            return static_cast<float>(is_bf16 != 0
                                          ? static_cast<double>(std::bit_cast<BFloat16>(bits))
                                          : static_cast<double>(std::bit_cast<Half>(bits)));
          },
          [](int is_bf16, float value) {
            return is_bf16 != 0 ? std::bit_cast<uint16_t>(BFloat16(value))
                                : std::bit_cast<uint16_t>(Half(value));
          }};
      std::vector<void*> addresses = stage.addresses(launch);
      std::barrier<> barrier(stage.threads);
      std::vector<std::jthread> threads;
      threads.reserve(stage.threads);
      for (int thread = 0; thread < stage.threads; ++thread)
        threads.emplace_back(entry, &host, &barrier, thread, stage.blocks, addresses.data());
    }};
  }

  int multiprocessors_;
  TempDir dir_;
  int files_ = 0;
};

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
    a->out = (a->before + a->in + a->after - a->span()) / a->stride + 1;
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
    a->out = (a->before + a->in + a->after - a->kernel) / a->stride + 1;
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

void check_on_random_values(Executor& executor, const Problem& problem, int seed) {
  HostOperands operands;
  for (const TensorType& type : problem.inputs) {
    const Random random(seed, RandomUse::filler, operands.inputs.size());
    // Unless sums stay near 1, a second product magnifies the rounding of the first.
    const float bound = problem.is(product_pair_op) && type.rank() == 2 ? 0.125 : 1;
    operands.inputs.push_back(
        type.present() ? uniform(type.shape, -bound, bound, random).to(type.dtype, type.layout)
                       : Tensor());
  }
  for (const TensorType& type : problem.outputs)
    operands.outputs.push_back(type.present() ? Tensor(type.shape, type.dtype, type.layout)
                                              : Tensor());
  check_kernels(executor, problem, {.tuning = Tuning::full}, operands, NonFinite::same);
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

TEST(GeneratedKernels, FusedProductsMatchTheReferenceOn_cuda) {
  const std::optional<Device> device = find_device("cuda");
  if (!device) GTEST_SKIP() << "no GPU";
  Executor executor(Internals::backend(*device));
  const std::vector<Fusion> rules = executor.backend().fusions();
  for (int seed = 0; seed < 14 && !HasFailure(); ++seed) {
    if (includes(rules, Fusion::expansion))
      check_on_random_values(executor, random_expansion(seed), seed);
    if (includes(rules, Fusion::product_pair))
      check_on_random_values(executor, random_pair(seed), seed);
  }
}

TEST(GeneratedKernels, CompileForEveryKindOfGpu) {
  const TempDir cache;
  setenv("XDG_CACHE_HOME", (cache / "").c_str(), 1);
  // The last is a GPU that no NVRTC knows yet, and gets PTX.
  constexpr std::array capabilities{75, 80, 90, 990};
  for (int seed = 0; seed < 23; ++seed) {
    const int capability = capabilities[seed % capabilities.size()];
    const Problem problem = seed < 16    ? RandomFormula(seed, dtypes[seed % dtypes.size()]).problem
                            : seed <= 20 ? random_depthwise(seed)
                            : seed == 21 ? random_expansion(seed)
                                         : random_pair(seed);
    for (const GeneratedPlan plan = plans_for(problem, 132).at(0);
         const GeneratedStage& stage : plan.stages) {
      const std::string source = std::string(cuda::gpu_intrinsics()) + stage.source;
      const std::string code = cuda::compile_source(source, capability);
      EXPECT_EQ(code.starts_with("\177ELF"), capability < 990);
      EXPECT_NE(code.find(cuda::generated_kernel_name), std::string::npos);
      EXPECT_EQ(cuda::compile_source(source, capability), code);
    }
  }
}

}  // namespace
}  // namespace convolt::test
