#include "data/prefetcher.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace convolt {
namespace {

/// Small rows are taken several at a time, or the threads would queue for the lock.
std::int64_t rows_at_once(const Prefetcher::Plan& plan) {
  constexpr std::int64_t bytes = 32 << 10;
  return std::max<std::int64_t>(1, std::min(bytes / plan.row_bytes, plan.batch / usable_cores()));
}

}  // namespace

std::int64_t Prefetcher::ring_bytes(const Plan& plan, std::int64_t budget) {
  const std::int64_t batch_bytes = plan.batch * plan.row_bytes;
  std::int64_t batches = 4 + 4 * usable_cores() / plan.batch;
  if (budget != 0) batches = std::clamp<std::int64_t>(budget / batch_bytes, 2, batches);
  return batches * batch_bytes;
}

Prefetcher::Prefetcher(std::span<std::byte> ring, const Plan& plan, Fill fill)
    : ring_(ring.data()),
      plan_(plan),
      fill_(std::move(fill)),
      rows_at_once_(rows_at_once(plan)),
      slots_(std::ssize(ring) / (plan.batch * plan.row_bytes)) {
  while (std::ssize(threads_) < std::min<std::int64_t>(usable_cores(), plan.rows)) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      unbind_thread();
      work(stop);
    });
  }
}

bool Prefetcher::is_ready() {
  const std::lock_guard lock(mutex_);
  const Slot& slot = slot_of(front_);
  return rows_in(front_) > 0 && slot.filled == rows_in(front_) && !slot.failure;
}

std::span<const std::byte> Prefetcher::front() {
  std::unique_lock lock(mutex_);
  const Slot& slot = slot_of(front_);
  filled_.wait(lock, [&] { return slot.filled == rows_in(front_); });
  if (slot.failure) std::rethrow_exception(slot.failure);
  return {memory_of(front_ * plan_.batch), static_cast<std::size_t>(slot.filled * plan_.row_bytes)};
}

void Prefetcher::pop() {
  {
    const std::lock_guard lock(mutex_);
    slot_of(front_++) = {};
  }
  room_.notify_all();
}

std::int64_t Prefetcher::rows_in(std::int64_t batch) const {
  return std::clamp<std::int64_t>(plan_.rows - batch * plan_.batch, 0, plan_.batch);
}

std::byte* Prefetcher::memory_of(std::int64_t row) const {
  return ring_ + row % (std::ssize(slots_) * plan_.batch) * plan_.row_bytes;
}

void Prefetcher::work(const std::stop_token& stop) {
  const auto has_room = [&] { return next_row_ / plan_.batch < front_ + std::ssize(slots_); };
  std::unique_lock lock(mutex_);
  while (room_.wait(lock, stop, has_room) && !stop.stop_requested() && next_row_ < plan_.rows) {
    const std::int64_t first = next_row_;
    const std::int64_t batch = first / plan_.batch;
    const std::int64_t end = std::min(first + rows_at_once_, batch * plan_.batch + rows_in(batch));
    next_row_ = end;

    lock.unlock();
    std::exception_ptr failure;
    try {
      for (std::int64_t row = first; row < end; ++row) fill_(row, memory_of(row));
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();

    Slot& slot = slot_of(batch);
    if (!slot.failure) slot.failure = failure;
    slot.filled += end - first;
    if (slot.filled == rows_in(batch)) filled_.notify_one();
  }
}

}  // namespace convolt
