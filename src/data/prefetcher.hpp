#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace convolt {

/// Threads that fill a ring of batches ahead of their use. They share the rows of each batch, so
/// the first one is soon ready, and a ring of two keeps all of them busy.
class Prefetcher {
 public:
  struct Plan {
    std::int64_t rows = 0;  ///< In all batches. The last takes what is left.
    std::int64_t batch = 1;
    std::int64_t row_bytes = 0;
  };

  /// Writes the row with this number. Called from many threads at once.
  using Fill = std::function<void(std::int64_t row, std::byte* target)>;

  /// The size for a ring: enough to keep the cores busy, and at most `budget` unless that is 0 or
  /// less than two batches.
  static std::int64_t ring_bytes(const Plan& plan, std::int64_t budget);

  /// `ring` holds one or more whole batches, and must outlive this object.
  Prefetcher(std::span<std::byte> ring, const Plan& plan, Fill fill);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// Whether there is a next batch, and `front` would return it at once.
  bool is_ready();

  /// Waits for the next batch, which there must be. Throws what filling its rows threw; the batches
  /// before a failure are still delivered.
  std::span<const std::byte> front();

  /// Gives that batch's memory back to the threads.
  void pop();

 private:
  struct Slot {
    std::int64_t filled = 0;
    std::exception_ptr failure;
  };

  std::int64_t rows_in(std::int64_t batch) const;
  std::byte* memory_of(std::int64_t row) const;
  Slot& slot_of(std::int64_t batch) { return slots_[batch % std::ssize(slots_)]; }
  void work(const std::stop_token& stop);

  std::byte* const ring_;
  const Plan plan_;
  const Fill fill_;
  const std::int64_t rows_at_once_;

  std::mutex mutex_;
  std::condition_variable_any room_;
  std::condition_variable filled_;
  std::vector<Slot> slots_;
  std::int64_t next_row_ = 0;
  std::int64_t front_ = 0;             ///< The number of the next batch.
  std::vector<std::jthread> threads_;  ///< Last, so that they stop before the rest goes.
};

}  // namespace convolt
