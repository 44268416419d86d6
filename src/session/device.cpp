#include "convolt/device.hpp"

#include <charconv>

#include "core/fail.hpp"
#include "runtime/host_backend.hpp"
#include "session/cuda_module.hpp"

#ifdef CONVOLT_CPU_BACKEND
#include "backends/cpu/cpu_backend.hpp"
#endif

namespace convolt {
namespace {

std::shared_ptr<Backend> open_ref() {
  return std::make_shared<HostBackend>("ref", "plain loops in double precision, to check results");
}

std::shared_ptr<Backend> open_cpu([[maybe_unused]] const CpuOptions& options) {
#ifdef CONVOLT_CPU_BACKEND
  return make_cpu_backend(options);
#else
  return std::make_shared<HostBackend>(
      "cpu", "slow reference loops: this build lacks oneDNN, Highway or OpenMP");
#endif
}

std::shared_ptr<Backend> open_cuda(int index) {
  try {
    return cuda_module().open(index);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    fail(ErrorCode::unavailable, "can't use cuda:{}: {}. The device 'cpu' needs no GPU", index,
         error.what());
  }
}

std::vector<DeviceInfo> list_gpus() {
  try {
    return cuda_module().list();
  } catch (const Error& error) {
    return {{.name = "cuda", .description = error.what(), .available = false}};
  }
}

/// The N of "cuda:N".
std::optional<int> parse_gpu_name(std::string_view name) {
  if (name == "cuda") return 0;
  if (!name.starts_with("cuda:")) return {};
  int index = -1;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + 5, end, index).ptr != end || index < 0) return {};
  return index;
}

std::shared_ptr<Backend> open(std::string_view name, const CpuOptions& cpu) {
  if (cpu.threads < 0 || cpu.threads > CpuOptions::max_threads) {
    fail(ErrorCode::invalid_argument,
         "{} threads were asked for; expected 1 to {}, or 0 for the usable cores", cpu.threads,
         CpuOptions::max_threads);
  }
  if (name == "ref") return open_ref();
  if (name == "cpu") return open_cpu(cpu);
  if (const auto index = parse_gpu_name(name)) return open_cuda(*index);
  if (name != "auto") {
    fail(ErrorCode::invalid_argument,
         "there is no device '{}'; expected auto, cpu, cuda, cuda:N or ref", name);
  }
  for (const DeviceInfo& gpu : list_gpus()) {
    if (gpu.available) return open(gpu.name, cpu);
  }
  return open_cpu(cpu);
}

}  // namespace

Device::Device(std::string_view name, const CpuOptions& cpu) : backend_(open(name, cpu)) {}

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> devices = list_gpus();
  devices.push_back(open_cpu({})->info());
  devices.push_back(open_ref()->info());
  return devices;
}

const DeviceInfo& Device::info() const { return backend_->info(); }

}  // namespace convolt
