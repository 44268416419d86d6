#include "core/control_group.hpp"

#include <fstream>

namespace convolt {
namespace {

namespace fs = std::filesystem;

std::int64_t cores_of(const fs::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream unified(group / "cpu.max"); unified) {
    unified >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

std::int64_t bytes_of(const fs::path& group) {
  std::int64_t limit = 0;
  std::ifstream(group / "memory.max") >> limit;
  if (limit == 0) std::ifstream(group / "memory.limit_in_bytes") >> limit;
  return limit;
}

std::int64_t least_quota(const fs::path& root, const std::string& controller,
                         std::int64_t (*quota_of)(const fs::path&)) {
  std::int64_t least = 0;
  std::ifstream groups(root / "proc/self/cgroup");
  // "0::/PATH" in version 2, and "N:cpu,cpuacct:/PATH" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    const bool limits = line.find(':' + controller + ',') != std::string::npos ||
                        line.find(':' + controller + ':') != std::string::npos;
    if (!unified && !limits) continue;
    // A container sees its own group at the top, whatever the path says.
    fs::path group = root / "sys/fs/cgroup" / (unified ? "" : controller);
    for (const fs::path& part : fs::path(line.substr(line.find(':', line.find(':') + 1) + 1))) {
      group /= part.relative_path();
      const std::int64_t quota = quota_of(group);
      if (quota > 0 && (least == 0 || quota < least)) least = quota;
    }
  }
  return least;
}

}  // namespace

std::int64_t core_quota(const fs::path& root) { return least_quota(root, "cpu", cores_of); }

std::int64_t memory_quota(const fs::path& root) { return least_quota(root, "memory", bytes_of); }

}  // namespace convolt
