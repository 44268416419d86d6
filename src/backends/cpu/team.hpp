#pragma once

#include <algorithm>
#include <atomic>

#include "core/portable.hpp"

namespace convolt::cpu {

/// One thread's items: from `begin` up to `end`.
struct Share {
  int64_t begin = 0;
  int64_t end = 0;
  int member = 0;  ///< Below the team's size: picks the thread's own scratch memory.

  int64_t size() const { return end - begin; }

  /// The `index`th run of `length` items, as far as it has them.
  Share piece(int64_t index, int64_t length) const {
    const int64_t first = std::min(begin + index * length, end);
    return {first, std::min(first + length, end), member};
  }
};

/// The threads that a kernel runs on. They are OpenMP's, which oneDNN uses too. Work is divided by
/// the team's size alone, so sums come out alike however many threads the system grants.
class Team {
 public:
  /// Touching fewer floats than this takes less time than waking threads.
  static constexpr int64_t usual_grain = 1 << 16;

  explicit Team(int size, int64_t grain = usual_grain) : size_(size), grain_(grain) {}

  /// The usable cores, or OMP_NUM_THREADS if that is less.
  static int usual_size();

  int size() const { return size_; }

  /// The caller's thread alone for fewer floats than the grain, else the whole team. There is no
  /// size in between, since OpenMP ends the threads that a region leaves out.
  Team for_elements(int64_t count) const { return count < grain_ ? Team(1) : *this; }

  /// As many of its threads as OpenMP would start for the caller under a `TeamScope`.
  Team granted() const;

  /// Calls `body(share)` for each member, even one whose share of `count` items is empty, and
  /// returns when all have. `body` must not throw.
  template <class Body>
  void share(int64_t count, const Body& body) const {
    run(count, &body,
        [](const void* erased, Share share) { (*static_cast<const Body*>(erased))(share); });
  }

  /// Calls `body(item, member)` for each of `count` items, whose results must not depend on who
  /// takes them. A member starts with its share, and then helps the others, since cores differ in
  /// speed: by design, or because they are shared.
  template <class Body>
  void balance(int64_t count, const Body& body) const {
    Queues queues(count, size_);
    each([&](int member) {
      for (int queue = 0; queue < queues.size(); ++queue) {
        for (int64_t item = 0; queues.take((member + queue) % queues.size(), item);)
          body(item, member);
      }
    });
  }

  /// Calls `body(member)` for each member.
  template <class Body>
  void each(const Body& body) const {
    share(size_, [&](Share own) { body(own.member); });
  }

 private:
  /// Equal ranges of items, from whose fronts any thread may take.
  class Queues {
   public:
    Queues(int64_t count, int members);
    int size() const { return size_; }

    bool take(int queue, int64_t& item) {
      item = queues_[queue].next.fetch_add(1, std::memory_order_relaxed);
      return item < queues_[queue].end;
    }

   private:
    struct alignas(64) Queue {
      std::atomic<int64_t> next;
      int64_t end;
    };

    static constexpr int most = 32;  ///< More members share them.
    Queue queues_[most];
    int size_;
  };

  void run(int64_t count, const void* body, void (*call)(const void*, Share)) const;

  int size_;
  int64_t grain_;
};

/// While it lives, a library that the calling thread calls starts its OpenMP regions with this
/// team.
class TeamScope {
 public:
  explicit TeamScope(Team team);
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;
  ~TeamScope();

 private:
  int previous_;
  int was_dynamic_;
};

}  // namespace convolt::cpu
