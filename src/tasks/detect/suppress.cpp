#include "tasks/detect/suppress.hpp"

#include <algorithm>

#include "ops/nn/detect.hpp"

namespace convolt {

std::vector<Box> select_boxes(const Tensor& output, ImageSize image, ImageSize input,
                              BoxLimits limits) {
  constexpr float most_overlap = 0.65F;
  const int64_t points = output.shape()[2];
  const float* values = output.values().data();
  const Letterbox fit(image, input);
  const auto rect_at = [&](int64_t point) {
    const auto edge = [&](int side, double scale, double size) {
      return static_cast<float>(std::clamp(values[side * points + point] / scale, 0.0, size));
    };
    return Rect{edge(0, fit.scale_x, image.width), edge(1, fit.scale_y, image.height),
                edge(2, fit.scale_x, image.width), edge(3, fit.scale_y, image.height)};
  };
  std::vector<Box> boxes;
  std::vector<std::pair<float, int64_t>>
      heap;  // Scores, and points negated so that ties go to the first.
  std::vector<Rect> kept;
  for (int label = 0; label < output.shape()[1] - box_coding::sides; ++label) {
    const float* scores = values + (box_coding::sides + label) * points;
    heap.clear();
    kept.clear();
    for (int64_t point = 0; point < points; ++point) {
      if (scores[point] > limits.threshold) heap.emplace_back(scores[point], -point);
    }
    for (std::ranges::make_heap(heap); !heap.empty() && std::ssize(kept) < limits.most;
         heap.pop_back()) {
      std::ranges::pop_heap(heap);
      const Rect rect = rect_at(-heap.back().second);
      const auto hides_it = [&](const Rect& better) { return better.iou(rect) > most_overlap; };
      if (!(rect.x0 < rect.x1 && rect.y0 < rect.y1) || std::ranges::any_of(kept, hides_it))
        continue;
      kept.push_back(rect);
      boxes.push_back({rect.x0, rect.y0, rect.x1, rect.y1, label, {}, heap.back().first});
    }
  }
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  return boxes;
}

}  // namespace convolt
