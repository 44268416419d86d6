#include "tasks/detect/box_metrics.hpp"

#include "core/parallel.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/detect/box_report.hpp"
#include "tasks/detect/scenes.hpp"
#include "tasks/detect/suppress.hpp"

namespace convolt {

void BoxMetrics::reset() {
  scenes_.assign(examples_.size(), {});
  losses_.assign(examples_.size(), {});
}

void BoxMetrics::add(int64_t first, std::span<const Tensor> values) {
  constexpr double least_score = 0.001;
  run_tasks(values[0].shape()[0], [&](int64_t n) {
    const int64_t example = first + n;
    Scene& scene = scenes_[example];
    scene.truth = true_boxes(examples_, example);
    for (const Box& box : select_boxes(values[0].rows(n, 1), scene_size(examples_, example, input_),
                                       input_, {least_score, scene.most_detections()}))
      scene.detections.push_back({{box.x0, box.y0, box.x1, box.y1, box.label}, box.score});
    scene.match();
    if (!pyramid_) return;
    std::vector<BoxRow> rows = rows_of(examples_.targets, example);
    rows.push_back({{}, -1, 0});  // An operand can't be empty.
    losses_[example] =
        example_loss(*pyramid_, values[1].rows(n, 1).values().data(), values[1].shape()[1], rows);
  });
}

Evaluation BoxMetrics::result() const {
  Evaluation score = mean_average_precision(scenes_, examples_, classes_).score;
  ExampleLoss total{0, 0};
  for (const auto& [loss, weight] : losses_) total = {total.loss + loss, total.weight + weight};
  if (pyramid_) score.loss = total.loss / total.weight;
  return score;
}

std::string BoxMetrics::report(const std::vector<std::string>& class_names) const {
  return html::box_report(scenes_, examples_, names_for(class_names, classes_),
                          usual_box_threshold);
}

}  // namespace convolt
