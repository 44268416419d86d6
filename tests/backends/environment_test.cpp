// The threads and the instruction set that a process gets from its surroundings.

#include <gtest/gtest.h>
#include <sched.h>

#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "convolt/device.hpp"
#include "convolt/threads.hpp"
#include "core/parallel.hpp"
#include "support/errors.hpp"

#ifdef CONVOLT_CPU_BACKEND
#include <hwy/targets.h>
#endif

namespace convolt {
namespace {

bool cpu_has(const std::string& text) {
  return Device("cpu").info().description.find(text) != std::string::npos;
}

TEST(ThreadLimit, BoundsTasksAndTheCpu) {
  const int cores = usable_cores();
  if (cores == 1) GTEST_SKIP() << "one core";
  limit_threads(1);
  std::mutex mutex;
  std::set<std::thread::id> threads;
  run_tasks(20, [&](std::int64_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
  });
  EXPECT_EQ(threads.size(), 1);
  EXPECT_FALSE(cpu_has(" threads,"));
  limit_threads(0);
  EXPECT_EQ(usable_cores(), cores);
  EXPECT_TRUE(test::fails_with(ErrorCode::invalid_argument, {"-1"}, [] { limit_threads(-1); }));
}

#ifdef CONVOLT_CPU_BACKEND

/// Runs the test up to here in a new process, which calls `holds`.
void expect_in_a_new_process(const std::function<bool()>& holds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::exit(holds() ? 0 : 1), testing::ExitedWithCode(0), "");
}

int cores_of_this_thread() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return CPU_COUNT(&allowed);
}

class BoundThreads : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(BoundThreads, StillUseAllCores) {
  const auto [name, value] = GetParam();
  if (std::getenv(name) == nullptr && usable_cores() == 1) GTEST_SKIP() << "one core";
  setenv(name, value, 1);
  unsetenv("OMP_NUM_THREADS");
  expect_in_a_new_process([] {
    if (usable_cores() == 1 || !cpu_has(" threads,")) return false;
    std::latch both(2);
    int cores = 0;
    run_tasks(2, [&, caller = std::this_thread::get_id()](std::int64_t) {
      both.arrive_and_wait();
      if (std::this_thread::get_id() != caller) cores = cores_of_this_thread();
    });
    return cores_of_this_thread() == 1 && cores >= usable_cores();
  });
  unsetenv(name);
}

INSTANTIATE_TEST_SUITE_P(By, BoundThreads,
                         testing::Values(std::pair{"OMP_PROC_BIND", "true"},
                                         std::pair{"OMP_PLACES", "threads"}),
                         [](const auto& test) { return test.param.first; });

#if HWY_ARCH_X86
TEST(InstructionSet, NeedsNeitherPclmulNorAes) {
  if (!__builtin_cpu_supports("sse4.2")) GTEST_SKIP() << "no SSE4";
  expect_in_a_new_process([] {
    hwy::SetSupportedTargetsForTest(HWY_SSSE3 | HWY_SCALAR);  // What Highway finds without them.
    return cpu_has("oneDNN");
  });
}
#endif

#endif

}  // namespace
}  // namespace convolt
