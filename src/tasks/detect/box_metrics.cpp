#include "tasks/detect/box_metrics.hpp"

#include "core/parallel.hpp"
#include "ops/loss/box_loss.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/detect/box_nodes.hpp"
#include "tasks/detect/box_report.hpp"
#include "tasks/detect/scenes.hpp"

namespace convolt {

Postprocessing BoxMetrics::postprocessing() const {
  constexpr double least_score = 0.001;
  const int64_t count = examples_.size();
  Tensor windows({count, BoxWindow::floats});
  int64_t places = 0;
  int64_t rows = 1;  // An operand can't be empty.
  for (int64_t i = 0; i < count; ++i) {
    static_cast<BoxWindow*>(windows.data())[i] =
        box_window(scene_size(examples_, i, input_), input_, least_score);
    places = std::max(places, Scene{true_boxes(examples_, i)}.most_detections());
    rows = std::max(rows, std::ssize(rows_of(examples_.targets, i)));
  }
  const auto add_nodes = [places, rows, pyramid = pyramid_](Graph& graph, const ValueIds& values) {
    const ValueId kept = add_suppression(graph, values[0], places);
    if (!pyramid) return ValueIds{kept};
    constexpr Segment segment = Segment::forward;
    const ValueId logits = values[1];
    const ValueId boxes = graph.bound(
        binding::labels, {DType::f32, {graph.type(logits).shape[0], rows * BoxRow::floats}});
    const auto [owners, targets] = add_assignment(graph, segment, *pyramid, logits, boxes);
    const ValueId losses = graph.add_value(graph.type(targets));
    graph.nodes.push_back({&box_loss_op, *pyramid, {logits, boxes, owners, targets}, {losses}});
    return ValueIds{kept, add_point_sums(graph, segment, "box_losses", losses),
                    add_point_sums(graph, segment, "box_weights", targets, 1)};
  };
  Postprocessing result{
      fmt::format("{} boxes for {}", places, rows), add_nodes, {{box_windows, windows}}};
  if (!pyramid_) return result;
  Tensor& truth = result.fields[binding::labels] = Tensor({count, rows * BoxRow::floats});
  auto* const first = static_cast<BoxRow*>(truth.data());
  std::fill_n(first, count * rows, BoxRow{{}, -1, 0});
  for (int64_t i = 0; i < count; ++i)
    std::ranges::copy(rows_of(examples_.targets, i), first + i * rows);
  return result;
}

void BoxMetrics::reset() {
  scenes_.assign(examples_.size(), {});
  losses_.assign(examples_.size(), {});
}

void BoxMetrics::add(int64_t first, std::span<const Tensor> values) {
  run_tasks(values[0].shape()[0], [&](int64_t n) {
    const int64_t example = first + n;
    Scene& scene = scenes_[example];
    scene.truth = true_boxes(examples_, example);
    for (const Box& box : kept_boxes(values[0].rows(n, 1), classes_, scene.most_detections()))
      scene.detections.push_back({{box.x0, box.y0, box.x1, box.y1, box.label}, box.score});
    scene.match();
    if (pyramid_) losses_[example] = {values[1].values()[n], values[2].values()[n]};
  });
}

Evaluation BoxMetrics::result() const {
  Evaluation score = mean_average_precision(scenes_, examples_, classes_).score;
  ExampleLoss total;
  for (const auto& [loss, weight] : losses_) total = {total.loss + loss, total.weight + weight};
  if (pyramid_) score.loss = total.loss / total.weight;
  return score;
}

std::string BoxMetrics::report(const std::vector<std::string>& class_names) const {
  return html::box_report(scenes_, examples_, names_for(class_names, classes_),
                          usual_box_threshold);
}

}  // namespace convolt
