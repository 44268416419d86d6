#include "backends/cpu/stencil.hpp"

#include <algorithm>

namespace convolt::cpu {
namespace {

using Reaches = std::vector<Stencil::Reach>;

/// Along one axis, with offsets in pixels from its start.
Reaches reaches_of(const WindowAxis& axis, bool forward, int64_t position) {
  Reaches found;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    if (forward) {
      const int64_t in = axis.source(position, tap);
      if (in >= 0 && in < axis.in) found.push_back({in, tap});
    } else {
      const int64_t distance = position - axis.source(0, tap);
      const int64_t out = distance / axis.stride;
      if (distance >= 0 && distance % axis.stride == 0 && out < axis.out) {
        found.push_back({out, tap});
      }
    }
  }
  return found;
}

/// The place of `reaches` among `known`, to which it is added if it is new.
int64_t kind_of(const Reaches& reaches, std::vector<Reaches>& known) {
  const auto found = std::ranges::find_if(known, [&](const Reaches& other) {
    return std::ranges::equal(reaches, other, {}, &Stencil::Reach::tap, &Stencil::Reach::tap);
  });
  if (found != known.end()) return found - known.begin();
  known.push_back(reaches);
  return std::ssize(known) - 1;
}

/// Every pairing of a list of `outer` with one of `inner`, whose axes have `inner_taps` taps.
std::vector<Reaches> pairings(const std::vector<Reaches>& outer, const std::vector<Reaches>& inner,
                              int64_t inner_taps) {
  std::vector<Reaches> lists;
  for (const Reaches& first : outer) {
    for (const Reaches& second : inner) {
      Reaches& list = lists.emplace_back();
      for (const Stencil::Reach& a : first) {
        for (const Stencil::Reach& b : second) {
          list.push_back({a.offset + b.offset, a.tap * inner_taps + b.tap});
        }
      }
    }
  }
  return lists;
}

}  // namespace

Stencil::Stencil(const Window& window, Direction direction, int64_t channels) : lists_{{{0, 0}}} {
  const bool forward = direction == Direction::forward;
  const std::array geometry{window.depth, window.height, window.width};
  int64_t pitch = channels;
  int64_t inner_taps = 1;
  for (int i = 2; i >= 0; --i) {
    const WindowAxis& axis = geometry[i];
    std::vector<Reaches> known;
    for (int64_t position = 0; position < (forward ? axis.out : axis.in); ++position) {
      Reaches reaches = reaches_of(axis, forward, position);
      const int64_t anchor = reaches.empty() ? 0 : reaches.front().offset;
      for (Reach& reach : reaches) reach.offset = (reach.offset - anchor) * pitch;
      axes_[i].places.push_back({anchor * pitch, kind_of(reaches, known)});
    }
    axes_[i].kinds = std::ssize(known);
    lists_ = pairings(known, lists_, inner_taps);
    pitch *= forward ? axis.in : axis.out;
    inner_taps *= axis.kernel;
  }
  example_size_ = pitch;
}

}  // namespace convolt::cpu
