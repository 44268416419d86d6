#pragma once

#include <algorithm>
#include <span>

#include "core/portable.hpp"

namespace convolt::cpu {

using Region = std::span<const float>;

/// `count` elements from `first` on, as far as `whole` has them.
inline Region part_of(Region whole, int64_t first, int64_t count) {
  first = std::clamp<int64_t>(first, 0, std::ssize(whole));
  return whole.subspan(first, std::min(count, std::ssize(whole) - first));
}

/// Memory that will be needed, for matrix products to fetch into the cache while they multiply.
/// The processor's own prefetcher only runs while a stream is read, which here happens in bursts.
/// Products shorten the regions as they go, in this order.
struct Lookahead {
  Region soon;
  Region later[2];
};

}  // namespace convolt::cpu
