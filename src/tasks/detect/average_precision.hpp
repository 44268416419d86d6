#pragma once

#include <array>

#include "convolt/dataset.hpp"
#include "convolt/scores.hpp"
#include "convolt/true_box.hpp"

// COCO's measure of a detector (Lin and others, 2014), for objects of all sizes.

namespace convolt {

inline constexpr int iou_levels = 10;      ///< From 0.5 to 0.95.
inline constexpr int recall_levels = 101;  ///< From 0 to 1.

/// A detection, and how it fares at each level of IoU.
struct Detection {
  TrueBox box;
  double score = 0;
  /// The place of the true box that it has found, or -1.
  std::array<int, iou_levels> matches{};
};

/// An image's true boxes and detections.
struct Scene {
  std::vector<TrueBox> truth;
  std::vector<Detection> detections;

  /// How many detections of a class count: 100, or as many as there are true boxes.
  std::int64_t most_detections() const { return std::max<std::int64_t>(100, std::ssize(truth)); }

  /// Sorts the detections by score, drops those past that limit, and fills in their `matches`.
  void match();
};

/// The best precision at each level of recall or beyond. It is empty for a class without objects.
using PrecisionCurve = std::vector<double>;

struct MeanAveragePrecision {
  Evaluation score;                    ///< It has no loss.
  std::vector<PrecisionCurve> curves;  ///< For each class, at an IoU of 0.5.
};

/// There is a matched scene for each example. Equal scores go by the ids of their images.
MeanAveragePrecision mean_average_precision(const std::vector<Scene>& scenes,
                                            const Examples& examples, std::int64_t classes);

}  // namespace convolt
