#pragma once

#include <cstddef>

#include "core/portable.hpp"

namespace convolt::cpu {

/// An array's place in a kernel's scratch memory or constants.
template <class T>
struct Slot {
  std::size_t offset = 0;
  std::size_t pitch = 0;  ///< The bytes from one copy to the next.

  T* in(void* memory, int64_t copy = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(memory) + offset + copy * pitch);
  }
};

/// Lays out arrays one after the other, each copy on cache lines of its own.
class ScratchPlan {
 public:
  template <class T = float>
  Slot<T> add(int64_t count, int64_t copies = 1) {
    const Slot<T> slot{bytes_, round_up(count * sizeof(T), std::size_t{64})};
    bytes_ += slot.pitch * copies;
    return slot;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace convolt::cpu
