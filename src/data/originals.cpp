#include "data/originals.hpp"

#include "core/fail.hpp"
#include "core/host_memory.hpp"

namespace convolt {

bool fits_budget(std::int64_t bytes, const DataOptions& options) {
  if (options.memory_budget < 0) {
    fail(ErrorCode::invalid_argument, "the memory budget can't be {} bytes", options.memory_budget);
  }
  return bytes <= (options.memory_budget > 0 ? options.memory_budget : host_memory_bytes() / 2);
}

bool Examples::streams_targets() const { return is_streamed() && !originals->masks.empty(); }

std::int64_t Examples::size() const {
  if (streams_targets()) return originals->size();
  return has_targets() ? targets.shape()[0] : std::ssize(labels);
}

std::filesystem::path Examples::file(std::int64_t index) const {
  if (index < 0 || index >= size()) {
    fail(ErrorCode::invalid_argument, "there is no example {} among {}", index, size());
  }
  const bool has_one = originals != nullptr && index < std::ssize(originals->files);
  return has_one ? originals->files[index] : std::filesystem::path();
}

}  // namespace convolt
