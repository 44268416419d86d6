#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "runtime/backend.hpp"

namespace convolt {

/// Brings rows from any host memory to a device, through pinned memory. One core copies far slower
/// than the bus, so a few threads share the rows of a large frame, and the bus takes each part as
/// soon as it is there.
class RowUpload {
 public:
  struct Rows {
    const std::uint8_t* first;
    std::int64_t stride;
    std::int64_t count;
    std::int64_t bytes;  ///< Of each.
  };

  /// Returns once all is read and enqueued. Both targets get the rows without gaps.
  RowUpload(Stream& stream, const Rows& rows, std::byte* pinned, std::byte* target);

 private:
  bool copy_a_part();

  const Rows rows_;
  std::byte* const pinned_;
  const std::int64_t part_rows_;
  std::vector<std::atomic<bool>> is_copied_;  ///< By part.
  std::atomic<std::int64_t> next_part_ = 0;
  /// Waiting for a thread's end takes as long as a megabyte, so the owner does it later.
  std::vector<std::jthread> helpers_;
};

}  // namespace convolt
