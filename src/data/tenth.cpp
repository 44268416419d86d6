#include "data/tenth.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/sampling.hpp"
#include "formats/checksum.hpp"

namespace convolt {
namespace {

std::vector<std::int32_t> order_by_key(const HoldOutPool& pool, const Random& random) {
  const std::vector<std::string>& names = pool.names;
  if (names.empty()) return permutation(std::ssize(pool.labels), random);
  std::vector<std::uint32_t> keys(names.size());
  std::ranges::transform(names, keys.begin(), [&](const std::string& name) {
    return random.at(checksum(name)).word[0];
  });
  std::vector<std::int32_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int32_t i) { return keys[i]; });
  return order;
}

/// The groups of equal examples. Each has the key of its first example, so that a large one is no
/// likelier to be drawn than a small one.
std::vector<Indices> groups_by_key(const HoldOutPool& pool, const Random& random) {
  std::vector<Indices> by_first(pool.labels.size());
  std::unordered_map<Digest, std::int64_t> firsts;
  for (std::int64_t i = 0; i < std::ssize(by_first); ++i) {
    if (!pool.barred.empty() && pool.barred[i]) continue;
    const bool is_alone = pool.digests.empty();
    by_first[is_alone ? i : firsts.try_emplace(pool.digests[i], i).first->second].push_back(i);
  }
  std::vector<Indices> groups;
  for (const std::int32_t i : order_by_key(pool, random)) {
    if (!by_first[i].empty()) groups.push_back(std::move(by_first[i]));
  }
  return groups;
}

/// How many examples each class still has for training.
class Remainder {
 public:
  explicit Remainder(const std::vector<int>& labels) : labels_(labels) {
    for (const int label : labels) ++left_[label];
  }

  /// Takes the group away, unless a class would be left with nothing.
  bool take(const Indices& group) {
    for (const std::int64_t i : group) --left_[labels_[i]];
    if (std::ranges::all_of(group, [&](std::int64_t i) { return left_[labels_[i]] > 0; }))
      return true;
    for (const std::int64_t i : group) ++left_[labels_[i]];
    return false;
  }

 private:
  const std::vector<int>& labels_;
  std::map<int, std::int64_t> left_;
};

}  // namespace

Indices draw(const HoldOutPool& pool, std::int64_t wanted, std::uint64_t seed) {
  std::vector<Indices> groups = groups_by_key(pool, Random(seed, RandomUse::hold_out));
  Remainder remainder(pool.labels);
  Indices held;
  for (const Indices& group : groups) {
    if (std::ssize(held) + std::ssize(group) <= wanted && remainder.take(group)) {
      held.insert(held.end(), group.begin(), group.end());
    }
  }
  if (held.empty()) {
    std::ranges::stable_sort(groups, {}, [](const Indices& group) { return group.size(); });
    for (const Indices& group : groups) {
      if (remainder.take(group)) return group;
    }
  }
  std::ranges::sort(held);
  return held;
}

}  // namespace convolt
