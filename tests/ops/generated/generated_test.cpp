// The GPU's generated kernels, without a GPU. NVRTC has to compile them, and the host's compiler
// runs the same text with a thread for each of a block's.

#include <dlfcn.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <barrier>
#include <fstream>
#include <thread>

#include "backends/cuda/generated/nvrtc.hpp"
#include "backends/cuda/generated/source.hpp"
#include "core/half.hpp"
#include "core/sampling.hpp"
#include "ops/formula/formula.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/random_formula.hpp"
#include "runtime/host_backend.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using cuda::FormulaPlan;
using cuda::Schedule;

/// What the source calls for what it can't do by itself.
struct Host {
  void (*synchronize)(void* barrier);
  float (*widen)(int is_bf16, uint16_t bits);
  uint16_t (*narrow)(int is_bf16, float value);
};

constexpr const char* host_intrinsics = R"(
#define __device__
#define __global__
#define __launch_bounds__(threads)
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
static void await_inputs() {}
static void __syncthreads() { host->synchronize(barrier); }
template <class T> static T __shfl_xor_sync(unsigned, T value, int step) {
  static T values[2][1024];
  static thread_local int turn;
  values[turn ^= 1][threadIdx.x] = value;
  __syncthreads();
  return step < 32 ? values[turn][threadIdx.x ^ step] : __builtin_nan("");
}
#define MATH(name) template <class T> static T name(T x) { return __builtin_##name(x); }
MATH(exp) MATH(expm1) MATH(log) MATH(log1p) MATH(tanh) MATH(erf) MATH(fabs) MATH(sqrt) MATH(floor)
template <class T> static T rsqrt(T x) { return 1 / __builtin_sqrt(x); }
template <class T> static T fmax(T a, T b) { return __builtin_fmax(a, b); }
)";

constexpr const char* host_entry = R"(
extern "C" void run(const Host* own, void* all, unsigned thread, unsigned blocks, void* addresses) {
  host = own;
  barrier = all;
  threadIdx.x = thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    formula(*static_cast<Addresses*>(addresses));
    __syncthreads();
  }
}
)";

/// A device whose one kernel for each problem is the generated one.
class Emulator : public HostBackend {
 public:
  explicit Emulator(int multiprocessors)
      : HostBackend("emulator", ""), multiprocessors_(multiprocessors) {}

  std::vector<Candidate> candidates(const Problem& problem, const KernelOptions&,
                                    Stream&) override {
    const FormulaPlan plan = FormulaPlan::of(problem, multiprocessors_);
    std::vector<Stage> stages;
    stages.reserve(plan.kernels.size());
    for (const Schedule& schedule : plan.kernels) stages.push_back({emulated(schedule)});
    split_sums += plan.kernels.size() > 1 ? 1 : 0;
    Kernel kernel = chained(stages);
    kernel.scratch_bytes = plan.scratch_bytes;
    return only("generated", kernel);
  }

  int split_sums = 0;

 private:
  Kernel emulated(const Schedule& schedule) {
    const std::string file = dir_ / fmt::format("{}", files_++);
    std::ofstream(file + ".cpp") << host_intrinsics << cuda::source_of(schedule) << host_entry;
    // A pack that isn't aligned would stop a GPU too.
    const std::string command = fmt::format(
        "'{}' -std=c++17 -w -shared -fPIC -fsanitize=alignment,bounds "
        "-fsanitize-undefined-trap-on-error '{}.cpp' -o '{}.so'",
        CONVOLT_HOST_COMPILER, file, file);
    // NOLINTNEXTLINE(bugprone-command-processor): the command is our own
    if (std::system(command.c_str()) != 0) throw std::runtime_error(cuda::source_of(schedule));
    using Entry = void (*)(const Host*, void*, unsigned, unsigned, void*);
    const auto entry =
        reinterpret_cast<Entry>(dlsym(dlopen((file + ".so").c_str(), RTLD_NOW), "run"));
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
      std::vector<void*> addresses = schedule.addresses(launch);
      std::barrier<> barrier(schedule.threads());
      std::vector<std::jthread> threads;
      threads.reserve(schedule.threads());
      for (int thread = 0; thread < schedule.threads(); ++thread)
        threads.emplace_back(entry, &host, &barrier, thread, schedule.blocks(), addresses.data());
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

TEST(GeneratedKernels, CompileForEveryKindOfGpu) {
  const TempDir cache;
  setenv("XDG_CACHE_HOME", (cache / "").c_str(), 1);
  // The last is a GPU that no NVRTC knows yet, and gets PTX.
  constexpr std::array capabilities{75, 80, 90, 990};
  for (int seed = 0; seed < 20; ++seed) {
    const int capability = capabilities[seed % capabilities.size()];
    const Problem problem = RandomFormula(seed, dtypes[seed % dtypes.size()]).problem;
    for (const Schedule& schedule : FormulaPlan::of(problem, 132).kernels) {
      const std::string source = std::string(cuda::gpu_intrinsics()) + cuda::source_of(schedule);
      const std::string code = cuda::compile_source(source, capability);
      EXPECT_EQ(code.starts_with("\177ELF"), capability < 990);
      EXPECT_NE(code.find(cuda::generated_kernel_name), std::string::npos);
      EXPECT_EQ(cuda::compile_source(source, capability), code);
    }
  }
}

}  // namespace
}  // namespace convolt::test
