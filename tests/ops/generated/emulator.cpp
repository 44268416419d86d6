#include "ops/generated/emulator.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <barrier>
#include <deque>
#include <fstream>
#include <thread>

#include "backends/cuda/generated/depthwise.hpp"
#include "backends/cuda/generated/expand_depthwise.hpp"
#include "backends/cuda/generated/formula.hpp"
#include "backends/cuda/generated/patch_conv.hpp"
#include "backends/cuda/generated/product_pair.hpp"
#include "core/half.hpp"
#include "ir/formula.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/expand_depthwise.hpp"

namespace convolt::test {
namespace {

using Barriers = std::deque<std::barrier<>>;

/// What the source calls for what it can't do by itself.
struct Host {
  void (*arrive)(void* barriers, int index, int waits);
  float (*widen)(int is_bf16, uint16_t bits);
  uint16_t (*narrow)(int is_bf16, float value);
};

constexpr const char* host_intrinsics = R"(
#define __device__
#define __global__
#define __launch_bounds__(threads, blocks)
#define memcpy __builtin_memcpy
#define __shared__ static
struct Host { void (*arrive)(void*, int, int); float (*widen)(int, unsigned short); unsigned short (*narrow)(int, float); };
struct Place { unsigned x; };
static thread_local Place threadIdx, blockIdx;
static thread_local const Host* host;
static thread_local void* barriers;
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
static void __syncthreads() { host->arrive(barriers, 0, 1); }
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
static void* dynamic_shared() { alignas(16) static char memory[227 << 10]; return memory; }
#define MATH(name) template <class T> static T name(T x) { return __builtin_##name(x); }
MATH(exp) MATH(expm1) MATH(log) MATH(log1p) MATH(tanh) MATH(erf) MATH(fabs) MATH(sqrt) MATH(floor)
template <class T> static T rsqrt(T x) { return 1 / __builtin_sqrt(x); }
template <class T> static T fmod(T a, T b) { return __builtin_fmod(a, b); }
template <class T> static T fmax(T a, T b) { return __builtin_fmax(a, b); }
)";

/// It follows the constants of a `WarpgroupProduct`. A copy arrives only once it is waited for.
constexpr const char* host_warpgroups = R"(
static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }
static unsigned address_of(int place) { return place; }
static int team_index() { return threadIdx.x / 128; }
static void sync_team(int team) { host->arrive(barriers, 1 + team, 1); }
static void await_turn(int team) { host->arrive(barriers, 5 + team, 1); }
static void pass_turn(int team) { host->arrive(barriers, 5 + team, 0); }
static void sync_block() { __syncthreads(); }
struct Copy { void* target; const void* source; int bytes, group; };
static thread_local Copy copies[512];
static thread_local int started, finished, closed;
template <int bytes> static void start_copy(void* target, const void* source, bool exists) {
  if ((long(target) | long(source)) % bytes != 0) __builtin_trap();
  __builtin_memset(target, 0xFF, bytes);
  copies[started++ % 512] = {target, exists ? source : "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", bytes, closed};
}
static void close_copies() { ++closed; }
template <int pending> static void await_copies() {
  for (Copy* c; finished < started && (c = copies + finished % 512)->group < closed - pending; ++finished) memcpy(c->target, c->source, c->bytes);
}
static void publish_to_tensor_cores() {}
static void begin_products() {}
static void close_products() {}
static void await_products() {}
static void pin(float&) {}
static float factor(unsigned long long matrix, bool transposed, int line, int k) {
  const int block = (matrix & 0x3FFF) + k / 8 * (matrix >> 16 & 0x3FFF) + line / 8 * (matrix >> 32 & 0x3FFF);
  if (16 * (block + 8) > shared_bytes) __builtin_trap();
  return widen(static_cast<Factor*>(dynamic_shared())[8 * block + (transposed ? k % 8 * 8 + line % 8 : line % 8 * 8 + k % 8)]);
}
static void start_product(float (&sums)[product_columns / 2], unsigned long long a, unsigned long long b) {
  const int thread = threadIdx.x % 128, row = thread / 32 * 16 + thread % 32 / 4;
  for (int k = 0; k < 16; ++k) {
    const float left[] = {factor(a, transposed_a, row, k), factor(a, transposed_a, row + 8, k)};
    for (int i = 0; i < product_columns / 4; ++i) {
      const float right = factor(b, transposed_b, i / 2 * 8 + thread % 4 * 2 + i % 2, k);
      for (int half = 0; half < 2; ++half) sums[i / 2 * 4 + 2 * half + i % 2] += left[half] * right;
    }
  }
}
template <bool transposed> static void store_fragments(void* row, unsigned first, unsigned second) {
  static unsigned short* rows[2][1024];
  static thread_local int turn;
  rows[turn ^= 1][threadIdx.x] = static_cast<unsigned short*>(row);
  sync_team(team_index());
  for (int i = 0; i < 4; ++i) {
    const int r = threadIdx.x % 32 / 4, c = threadIdx.x % 4 * 2 + i % 2;
    rows[turn][threadIdx.x / 32 * 32 + i / 2 * 8 + (transposed ? c : r)][transposed ? r : c] = (i < 2 ? first : second) >> i % 2 * 16;
  }
}
static unsigned funnel_shift(unsigned low, unsigned high, unsigned bits) { return (1ULL * high << 32 | low) >> bits; }
static unsigned low_bytes(unsigned a, unsigned b) { return a & 0xFF | a >> 8 & 0xFF00 | (b & 0xFF) << 16 | b >> 16 << 24; }
static unsigned pair_beats(Factor, unsigned later, unsigned best) {
  const auto beats = [&](int shift) {
    const float x = widen(Factor{static_cast<unsigned short>(later >> shift)});
    return x != x || x > widen(Factor{static_cast<unsigned short>(best >> shift)}) ? 0xFFFFU << shift : 0;
  };
  return beats(0) | beats(16);
}
static unsigned larger_pair(Factor type, unsigned a, unsigned b) { return b ^ (a ^ b) & pair_beats(type, a, b); }
)";

constexpr const char* host_entry = R"(
extern "C" [[gnu::visibility("default")]] void start(const Host* own, void* all, unsigned thread, unsigned blocks, void* addresses) {
  host = own;
  barriers = all;
  threadIdx.x = thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    generated(*static_cast<Addresses*>(addresses));
    __syncthreads();
  }
}
)";

std::string intrinsics_for(const cuda::GeneratedStage& stage) {
  if (!stage.product) return host_intrinsics;
  const auto [dtype, columns, transposed_a, transposed_b] = *stage.product;
  return fmt::format(
      "{}using Factor = {};\n"
      "constexpr int product_columns = {}, transposed_a = {}, transposed_b = {}, shared_bytes = "
      "{};{}",
      host_intrinsics, name_of(dtype), columns, transposed_a, transposed_b, stage.shared_bytes,
      host_warpgroups);
}

}  // namespace

std::vector<cuda::GeneratedPlan> plans_for(const Problem& problem, int multiprocessors) {
  if (problem.formula()) return {cuda::formula_plan(problem, multiprocessors)};
  if (problem.is(expand_depthwise_op))
    return cuda::expand_depthwise_plans(problem, multiprocessors);
  if (problem.is(product_pair_op)) return {cuda::product_pair_plan(problem, multiprocessors)};
  if (cuda::is_depthwise_pass(problem)) return cuda::depthwise_plans(problem, multiprocessors);
  if (problem.is(conv_weight_grad_op))
    return cuda::patch_weight_grad_plans(problem, multiprocessors);
  return cuda::patch_conv_plans(problem, multiprocessors);
}

std::vector<Candidate> Emulator::candidates(const Problem& problem, const KernelOptions&, Stream&) {
  const std::vector<cuda::GeneratedPlan> plans = plans_for(problem, multiprocessors_);
  if (plans.empty()) return {};
  const cuda::GeneratedPlan& plan = plans[problem.input().size() % plans.size()];
  std::vector<Stage> stages;
  stages.reserve(plan.stages.size());
  for (const cuda::GeneratedStage& stage : plan.stages) stages.push_back({emulated(stage)});
  split_sums += plan.stages.size() > 1 ? 1 : 0;
  Kernel kernel = chained(stages);
  kernel.scratch_bytes = plan.scratch_bytes;
  return only("generated", kernel);
}

Kernel Emulator::emulated(const cuda::GeneratedStage& stage) {
  const std::string file = dir_ / fmt::format("{}", files_++);
  std::ofstream(file + ".cpp") << intrinsics_for(stage) << stage.source << host_entry;
  // A pack that isn't aligned would stop a GPU too. Unless they are hidden, the static arrays of
  // inline functions would be one for all kernels, with the size of the first.
  const std::string command = fmt::format(
      "'{}' -std=c++17 -w -shared -fPIC -fvisibility=hidden -fsanitize=alignment,bounds "
      "-fsanitize-undefined-trap-on-error '{}.cpp' -o '{}.so'",
      CONVOLT_HOST_COMPILER, file, file);
  // NOLINTNEXTLINE(bugprone-command-processor): the command is our own
  if (std::system(command.c_str()) != 0) throw std::runtime_error(stage.source);
  using Entry = void (*)(const Host*, void*, unsigned, unsigned, void*);
  const auto entry =
      reinterpret_cast<Entry>(dlsym(dlopen((file + ".so").c_str(), RTLD_NOW), "start"));
  return {[=](const Launch& launch) {
    static constexpr Host host{
        [](void* barriers, int index, int waits) {
          std::barrier<>& barrier = static_cast<Barriers*>(barriers)->at(index);
          auto arrival = barrier.arrive();
          if (waits != 0) barrier.wait(std::move(arrival));
        },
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
    // The block's, each team's, and those at which one team hands over to the next.
    Barriers barriers;
    for (const int threads : {stage.threads, 128, 128, 128, 128, 256, 256, 256, 256})
      barriers.emplace_back(threads);
    std::vector<std::jthread> threads;
    threads.reserve(stage.threads);
    for (int thread = 0; thread < stage.threads; ++thread)
      threads.emplace_back(entry, &host, &barriers, thread, stage.blocks, addresses.data());
  }};
}

}  // namespace convolt::test
