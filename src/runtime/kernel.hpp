#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convolt/device.hpp"
#include "ir/problem.hpp"

namespace convolt {

class Stream;

/// What one run of a kernel works on. An output overlaps no input, unless its operator says that
/// it is updated in place.
struct Launch {
  static constexpr std::size_t alignment = 64;  ///< Of its dense tensors, in bytes, at least.

  static bool is_aligned(const void* data) {
    return reinterpret_cast<std::uintptr_t>(data) % alignment == 0;
  }

  std::span<void* const> inputs;
  std::span<void* const> outputs;
  void* scratch = nullptr;    ///< `Kernel::scratch_bytes`, of any contents.
  void* constants = nullptr;  ///< `Kernel::constant_bytes`, as `Kernel::setup` left them.
  Stream* stream = nullptr;

  /// Null for an operand that is left out.
  template <class T = void>
  const T* input(int slot = 0) const {
    return slot < std::ssize(inputs) ? static_cast<const T*>(inputs[slot]) : nullptr;
  }

  template <class T = void>
  T* output(int slot = 0) const {
    return slot < std::ssize(outputs) ? static_cast<T*>(outputs[slot]) : nullptr;
  }
};

/// A problem made ready to run. Nodes of one stream with equal problems share a kernel.
struct Kernel {
  /// Puts the work on the stream. It never allocates, waits or tunes, so it can be recorded.
  std::function<void(const Launch&)> enqueue;
  std::size_t scratch_bytes = 0;

  /// Only under `KernelOptions::constant_weights`: derives `Launch::constants`, such as packed
  /// weights, from the weight and the bias. Runs before `enqueue` whenever those have changed.
  std::function<void(const Launch&)> setup;
  std::size_t constant_bytes = 0;
};

/// How the tensors may lie that a back end's kernels for an operator take.
enum class Layouts {
  channels_last,
  either,   ///< Channels first too.
  pitched,  ///< Channels last, with any `TensorType::row_pitch`.
  any,      ///< With any strides.
};

/// One way to solve a problem.
struct Candidate {
  std::string name;  ///< Unique for its problem, and the same in every process: it is cached.
  std::function<std::optional<Kernel>()> build;  ///< Empty-handed if it can't after all.
};

struct KernelOptions {
  Tuning tuning = Tuning::off;    ///< How many candidates are worth offering.
  bool tf32 = false;              ///< Float32 products may be rounded to 10 bits.
  bool deterministic = false;     ///< Only kernels that give the same bits on every run.
  bool constant_weights = false;  ///< The weights seldom change between runs: inference.
  bool tensor_cores = true;
  std::optional<std::size_t> workspace_limit;  ///< On the scratch memory of a product.
};

/// For a kernel that costs nothing to build.
inline Candidate ready(std::string name, Kernel kernel) {
  return {std::move(name), [kernel = std::move(kernel)] { return std::optional(kernel); }};
}

/// For a problem that has just one kernel.
inline std::vector<Candidate> only(std::string name, Kernel kernel) {
  return {ready(std::move(name), std::move(kernel))};
}

}  // namespace convolt
