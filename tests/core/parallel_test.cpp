#include "core/parallel.hpp"

#include <algorithm>
#include <thread>

#include "core/fail.hpp"
#include "support/errors.hpp"

#include "core/control_group.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

TEST(CoreQuota, IsTheLeastOfTheProcesssGroups) {
  const test::TempDir root;
  EXPECT_EQ(core_quota(root.path()), 0);
  root.write("proc/self/cgroup", "0::/jobs/7\n");
  root.write("sys/fs/cgroup/jobs/7/cpu.max", "max 100000\n");
  EXPECT_EQ(core_quota(root.path()), 0);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(core_quota(root.path()), 8);
  root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(core_quota(root.path()), 3);

  root.write("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(core_quota(root.path()), 2);
}

TEST(MemoryQuota, IsTheLeastOfTheProcesssGroups) {
  const test::TempDir root;
  root.write("proc/self/cgroup", "0::/jobs/7\n");
  root.write("sys/fs/cgroup/jobs/7/memory.max", "max\n");
  EXPECT_EQ(memory_quota(root.path()), 0);
  root.write("sys/fs/cgroup/jobs/memory.max", "8000\n");
  EXPECT_EQ(memory_quota(root.path()), 8000);

  root.write("proc/self/cgroup", "4:memory:/slurm/3\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  root.write("sys/fs/cgroup/memory/slurm/3/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(memory_quota(root.path()), 5000);
}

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
