#pragma once

#include "tasks/detect/average_precision.hpp"

namespace convolt::html {

/// An example's image with its true boxes.
std::string with_true_boxes(const Examples& examples, std::int64_t index,
                            const std::vector<std::string>& classes, std::string_view text);

std::string box_legend(const std::vector<std::string>& classes);

/// The scores by class, their curves, and the images with the most errors at this `threshold`.
std::string box_report(const std::vector<Scene>& scenes, const Examples& examples,
                       const std::vector<std::string>& classes, double threshold);

}  // namespace convolt::html
