#include "core/parallel.hpp"

#include <algorithm>
#include <thread>

#include "core/fail.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

TEST(Tasks, EachRunsOnceAndTheCallerHearsOfProgress) {
  for (const int count : {0, 1, 1000}) {
    std::vector<int> runs(count);
    std::vector<std::int64_t> reports;
    const std::thread::id caller = std::this_thread::get_id();
    const auto on_progress = [&](std::int64_t done, std::int64_t total) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      EXPECT_EQ(total, count);
      reports.push_back(done);
    };
    const auto task = [&](std::int64_t i) { ++runs[i]; };
    run_tasks(count, task, on_progress);
    EXPECT_EQ(runs, std::vector(count, 1));
    ASSERT_FALSE(reports.empty());
    EXPECT_TRUE(std::is_sorted(reports.begin(), reports.end()));
    EXPECT_EQ(reports.back(), count);
  }
}

TEST(Tasks, TheLowestFailureIsThrown) {
  EXPECT_TRUE(fails_with(ErrorCode::io, {"task 500 failed"}, [] {
    run_tasks(1000, [](std::int64_t i) {
      if (i >= 500) fail(ErrorCode::io, "task {} failed", i);
    });
  }));
}

}  // namespace
}  // namespace convolt::test
