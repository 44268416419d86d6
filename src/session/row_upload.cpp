#include "session/row_upload.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/parallel.hpp"

namespace convolt {
namespace {

/// The target is only for the bus to read, so it bypasses the caches where that is possible. A core
/// doesn't foresee the jump to the next row, `stride` further on, unless it is told.
void copy_row(std::byte* target, const std::uint8_t* row, std::int64_t bytes,
              [[maybe_unused]] std::int64_t stride) {
  std::int64_t done = 0;
#ifdef __SSE2__
  constexpr std::int64_t line = 64;
  done = std::min<std::int64_t>(-reinterpret_cast<std::uintptr_t>(target) % 16, bytes);
  std::memcpy(target, row, done);
  for (; done + 16 <= bytes; done += 16) {
    if (done % line < 16) __builtin_prefetch(row + done + stride);
    _mm_stream_si128(reinterpret_cast<__m128i*>(target + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(row + done)));
  }
#endif
  std::memcpy(target + done, row + done, bytes - done);
}

}  // namespace

RowUploader::~RowUploader() {
  // The child of a fork has no such threads to wait for.
  if (home_.is_left() && !helpers_->empty()) std::ignore = helpers_.release();
  frames_ = -1;
  frames_.notify_all();
}

void RowUploader::wake_helpers() {
  constexpr std::int64_t most_helpers = 5;
  if (helpers_->empty()) {
    *helpers_ = start_helpers(most_helpers, [this] {
      const int seen = frames_;
      if (seen >= 0 && !copy_a_part()) frames_.wait(seen);
      return seen >= 0;
    });
  }
  frames_ = (frames_ + 1) % (1 << 30);
  frames_.notify_all();
}

void RowUploader::upload(Stream& stream, const Rows& rows, std::byte* pinned, std::byte* target) {
  constexpr std::int64_t part_bytes = 1 << 17;
  constexpr int parts_at_once = 4;
  rows_ = rows;
  pinned_ = pinned;
  parts_ = static_cast<int>(
      std::clamp<std::int64_t>(rows.count * rows.bytes / part_bytes, 1, most_parts));
  for (std::atomic<bool>& flag : is_copied_) flag = false;
  parts_left_ = parts_;
  if (parts_ > parts_at_once) wake_helpers();

  int ready = 0;
  const auto copy_up_to = [&](int wanted) {
    for (int spins = 0;;) {
      while (ready < parts_ && is_copied_[ready]) ++ready;
      if (ready >= std::min(wanted, parts_)) return;
      // A helper that takes this long has lost its core. To yield sooner would cost more than to
      // wait.
      if (!copy_a_part() && ++spins % (1 << 16) == 0) std::this_thread::yield();
    }
  };
  try {
    for (int sent = 0; sent < parts_; sent = ready) {
      copy_up_to(sent + parts_at_once);
      const std::int64_t start = first_row_of(sent) * rows.bytes;
      stream.copy(target + start, pinned + start, first_row_of(ready) * rows.bytes - start);
    }
  } catch (...) {
    copy_up_to(parts_);  // No helper may go on reading the caller's memory.
    throw;
  }
}

bool RowUploader::copy_a_part() {
  const int left = parts_left_ > 0 ? parts_left_-- : 0;
  if (left <= 0) return false;
  const int part = parts_ - left;
  const std::int64_t end = first_row_of(part + 1);
  for (std::int64_t y = first_row_of(part); y < end; ++y) {
    copy_row(pinned_ + y * rows_.bytes, rows_.first + y * rows_.stride, rows_.bytes,
             y + 1 < end ? rows_.stride : 0);
  }
#ifdef __SSE2__
  _mm_sfence();
#endif
  is_copied_[part] = true;
  return true;
}

}  // namespace convolt
