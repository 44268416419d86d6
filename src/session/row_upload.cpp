#include "session/row_upload.hpp"

#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"

namespace convolt {

RowUpload::RowUpload(Stream& stream, const Rows& rows, std::byte* pinned, std::byte* target)
    : rows_(rows),
      pinned_(pinned),
      part_rows_(ceil_div(std::int64_t{1} << 17, rows.bytes)),
      is_copied_(ceil_div(rows.count, part_rows_)) {
  constexpr std::int64_t most_helpers = 3;
  constexpr std::int64_t parts_at_once = 4;
  const std::int64_t megabytes = rows.count * rows.bytes >> 20;
  if (megabytes > 1) {
    helpers_ =
        start_helpers(std::min(megabytes - 1, most_helpers), [this] { return copy_a_part(); });
  }
  const std::int64_t parts = std::ssize(is_copied_);
  const auto start_of = [&](std::int64_t part) {
    return std::min(part * part_rows_, rows.count) * rows.bytes;
  };
  for (std::int64_t sent = 0, ready = 0; sent < parts;) {
    if (!copy_a_part()) std::this_thread::yield();
    while (ready < parts && is_copied_[ready]) ++ready;
    if (ready < parts && ready < sent + parts_at_once) continue;
    stream.copy(target + start_of(sent), pinned + start_of(sent), start_of(ready) - start_of(sent));
    sent = ready;
  }
}

bool RowUpload::copy_a_part() {
  const std::int64_t part = next_part_++;
  if (part >= std::ssize(is_copied_)) return false;
  const std::int64_t end = std::min((part + 1) * part_rows_, rows_.count);
  for (std::int64_t y = part * part_rows_; y < end; ++y)
    std::memcpy(pinned_ + y * rows_.bytes, rows_.first + y * rows_.stride, rows_.bytes);
  is_copied_[part] = true;
  return true;
}

}  // namespace convolt
