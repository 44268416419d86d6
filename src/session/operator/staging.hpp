#pragma once

#include <map>
#include "runtime/backend.hpp"

namespace convolt {

/// Memory of our own for the caller's tensors that kernels can't take as they are.
class Staging {
 public:
  /// At least so many bytes for this operand, of any contents.
  void* room(Backend& backend, std::size_t operand, std::size_t bytes) {
    Room& room = rooms_[operand];
    if (room.bytes < bytes) {
      // A captured CUDA graph may still use the old one. Doubling keeps all of those below the new.
      if (room.memory != nullptr && !backend.shares_host_memory()) outgrown_.push_back(room.memory);
      const std::size_t size = std::max(bytes, 2 * room.bytes);
      room = {backend.allocate(size), size};
    }
    return room.memory.get();
  }

 private:
  struct Room {
    Buffer memory;
    std::size_t bytes = 0;
  };

  std::map<std::size_t, Room> rooms_;
  std::vector<Buffer> outgrown_;
};

}  // namespace convolt
