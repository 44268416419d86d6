#pragma once

#include <algorithm>
#include <vector>

#include "ops/nn/detect.hpp"

// Non-maximum suppression, class by class. Going from the best box down, and among equals from the
// first point on, a box is kept unless it overlaps one that was kept.

namespace convolt {

/// (a detector's output, a `BoxWindow` for each example) -> for each example and class, the same
/// number of `ScoredBox`es, the best first. The size of the output says how many.
extern const OpDef suppress_op;

/// Which boxes count, and in which pixels.
struct BoxWindow {
  static constexpr int floats = 5;

  float scale_x;  ///< From the image's pixels to the input's.
  float scale_y;
  float width;  ///< Of the image, to which boxes are clipped.
  float height;
  float threshold;  ///< The score that a box has to exceed: 0 or more.
};

struct ScoredBox {
  static constexpr int floats = 5;

  Rect rect;
  float score;  ///< 0 in an unused place.

  CONVOLT_HOST_DEVICE bool hides(const Rect& worse) const { return rect.iou(worse) > 0.65F; }
};

/// A job, as items.hpp describes, whose item is one class of one example. A GPU gives each item a
/// whole block instead, and shares only the way to its boxes.
template <class T>
class Suppression {
 public:
  Suppression(const Problem& problem, Layout layout)
      : count(problem.input().shape[0] * (problem.input().shape[1] - box_coding::sides)),
        e_(problem.input().with(layout).extents()),
        places_(problem.output().size() / count / ScoredBox::floats) {}

  void bind(const auto& launch) {
    values_ = launch.template input<T>(0);
    windows_ = launch.template input<BoxWindow>(1);
    kept_ = launch.template output<ScoredBox>();
  }

  int64_t count;

  CONVOLT_HOST_DEVICE int points() const { return static_cast<int>(e_.positions); }
  CONVOLT_HOST_DEVICE int64_t places() const { return places_; }
  CONVOLT_HOST_DEVICE ScoredBox* kept(int64_t item) const { return kept_ + item * places_; }

  /// With a score of 0 if it doesn't count.
  CONVOLT_HOST_DEVICE ScoredBox box(int64_t item, int point) const {
    const int64_t n = item / classes();
    const BoxWindow& window = windows_[n];
    const auto at = [&](int64_t c) { return static_cast<float>(values_[e_.offset(n, c, point)]); };
    const float score = at(box_coding::sides + item % classes());
    if (!(score > window.threshold)) return {};
    const Rect rect = Rect{at(0) / window.scale_x, at(1) / window.scale_y, at(2) / window.scale_x,
                           at(3) / window.scale_y}
                          .within({0, 0, window.width, window.height});
    return {rect, rect.x0 < rect.x1 && rect.y0 < rect.y1 ? score : 0};
  }

  void operator()(int64_t item) const {
    std::vector<std::pair<float, int>> heap;  // Points are negated, so that ties go to the first.
    for (int point = 0; point < points(); ++point) {
      if (const float score = box(item, point).score; score > 0) heap.emplace_back(score, -point);
    }
    ScoredBox* const first = kept(item);
    ScoredBox* end = first;
    for (std::ranges::make_heap(heap); !heap.empty() && end < first + places_; heap.pop_back()) {
      std::ranges::pop_heap(heap);
      const ScoredBox next = box(item, -heap.back().second);
      if (std::none_of(first, end, [&](const ScoredBox& other) { return other.hides(next.rect); }))
        *end++ = next;
    }
    std::fill(end, first + places_, ScoredBox{});
  }

 private:
  CONVOLT_HOST_DEVICE int64_t classes() const { return e_.channels - box_coding::sides; }

  Extents e_;
  int64_t places_;
  const T* values_ = nullptr;
  const BoxWindow* windows_ = nullptr;
  ScoredBox* kept_ = nullptr;
};

}  // namespace convolt
