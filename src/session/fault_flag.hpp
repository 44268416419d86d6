#pragma once

#include <atomic>

#include "runtime/backend.hpp"

namespace convolt {

/// An i32 that a kernel sets when it meets a wrong value, and that the host reads without waiting.
class FaultFlag {
 public:
  /// For kernels.
  void* memory(Backend& backend) {
    if (memory_ == nullptr) {
      memory_ = backend.allocate_pinned(sizeof(Flag));
      flag_ = new (memory_.get()) Flag(0);
    }
    return memory_.get();
  }

  /// Whether it has been set since the last call.
  bool take() { return memory_ != nullptr && flag_->exchange(0) != 0; }

 private:
  using Flag = std::atomic<std::int32_t>;

  Buffer memory_;
  Flag* flag_ = nullptr;
};

}  // namespace convolt
