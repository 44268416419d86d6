#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "core/fork.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// Brings rows from any host memory to a device, through pinned memory. One core copies far slower
/// than the bus, so a few threads share the rows of a large frame, and the bus takes each part as
/// soon as it is there. Those threads sleep between frames, since starting one takes as long as
/// copying a megabyte.
class RowUploader {
 public:
  struct Rows {
    const std::uint8_t* first;
    std::int64_t stride;
    std::int64_t count;
    std::int64_t bytes;  ///< Of each.
  };

  RowUploader() = default;
  RowUploader(const RowUploader&) = delete;
  RowUploader& operator=(const RowUploader&) = delete;
  ~RowUploader();

  /// Returns once all is read and enqueued. Both targets get the rows without gaps.
  void upload(Stream& stream, const Rows& rows, std::byte* pinned, std::byte* target);

 private:
  using Threads = std::vector<std::jthread>;

  static constexpr int most_parts = 32;

  void wake_helpers();
  bool copy_a_part();
  std::int64_t first_row_of(int part) const { return rows_.count * part / parts_; }

  // A helper reads these only while it holds a part.
  Rows rows_{};
  std::byte* pinned_ = nullptr;
  int parts_ = 0;

  std::atomic<int> parts_left_ = 0;  ///< That nobody has taken, if it is above 0.
  std::array<std::atomic<bool>, most_parts> is_copied_{};
  std::atomic<int> frames_ = 0;  ///< Helpers wait for it to change, and end at -1.
  HomeProcess home_;
  std::unique_ptr<Threads> helpers_ = std::make_unique<Threads>();
};

}  // namespace convolt
