#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/api.hpp"

namespace convolt {

class Backend;

/// How hard to search for each layer's fastest kernel. Choices are cached on disk.
enum class Tuning {
  off,    ///< Takes the first guess that gives right results.
  quick,  ///< Times the likeliest few.
  full,   ///< Times many more.
};

/// An entry of `Device::list`.
struct DeviceInfo {
  std::string name;               ///< What `Device` takes: "cuda:0", "cpu", "ref".
  std::string description;        ///< The hardware and libraries in use, or why it isn't available.
  std::int64_t memory_bytes = 0;  ///< All that it has, in use or not.
  bool available = true;          ///< Whether `Device` can open it.
};

/// Settings of the device "cpu". Other devices ignore them.
struct CpuOptions {
  /// 0 stands for the cores that the process's affinity and its container's quota allow, or for
  /// OMP_NUM_THREADS or `limit_threads` if that is less.
  int threads = 0;

  /// Whether 3×3 convolutions may use Winograd's method. It is up to three times as fast, but it
  /// rounds more, and a value that isn't finite turns a few more of its neighbours into NaN.
  bool winograd = true;

  static constexpr int max_threads = 1024;
};

/// Where a network runs. Copies refer to the same device, which stays open while anything uses it.
class CONVOLT_API Device {
 public:
  /// Opens "cuda" or "cuda:N", "cpu", "ref" (plain loops in double precision, for checking
  /// results) or "auto": the first GPU if there is one, else the CPU. Throws
  /// `ErrorCode::unavailable`, with the reason and the remedy, for a GPU that can't be used.
  explicit Device(std::string_view name = "auto", const CpuOptions& cpu = {});

  /// Every device. If no GPU can be used, an unavailable entry "cuda" says why.
  static std::vector<DeviceInfo> list();

  /// That of the device which was opened, so never "auto".
  const DeviceInfo& info() const;
  const std::string& name() const { return info().name; }
  bool is_gpu() const { return name().starts_with("cuda"); }
  /// The N of "cuda:N", and 0 for any other device.
  int index() const { return is_gpu() ? std::stoi(name().substr(sizeof "cuda")) : 0; }

 private:
  friend struct Internals;

  std::shared_ptr<Backend> backend_;
};

}  // namespace convolt
