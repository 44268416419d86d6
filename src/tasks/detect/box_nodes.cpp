#include "tasks/detect/box_nodes.hpp"

#include <algorithm>

#include "core/convert.hpp"
#include "ops/loss/box_loss.hpp"
#include "runtime/kernel.hpp"

namespace convolt {
namespace {

std::span<const ScoredBox> scored_boxes(const Tensor& row) {
  return {static_cast<const ScoredBox*>(row.data()), row.bytes() / sizeof(ScoredBox)};
}

TensorType kept_type(const TensorType& output, int64_t places) {
  const Extents e = output.extents();
  const int64_t boxes = (e.channels - box_coding::sides) * std::min(places, e.positions);
  return {DType::f32, {e.batch, boxes * ScoredBox::floats}};
}

}  // namespace

BoxWindow box_window(ImageSize image, ImageSize input, double threshold) {
  const Letterbox fit(image, input);
  return {static_cast<float>(fit.scale_x), static_cast<float>(fit.scale_y),
          static_cast<float>(image.width), static_cast<float>(image.height),
          static_cast<float>(threshold)};
}

ValueId add_suppression(Graph& graph, ValueId output, int64_t places) {
  const TensorType type = graph.type(output);
  const ValueId windows =
      graph.bound(box_windows, {DType::f32, {type.shape[0], BoxWindow::floats}});
  const ValueId kept = graph.add_value(kept_type(type, places));
  graph.nodes.push_back({&suppress_op, {}, {output, windows}, {kept}});
  return kept;
}

std::vector<Box> kept_boxes(const Tensor& row, int64_t classes, int64_t most) {
  const std::span<const ScoredBox> all = scored_boxes(row);
  const int64_t places = std::ssize(all) / classes;
  std::vector<Box> boxes;
  for (int label = 0; label < classes; ++label) {
    for (const auto& [rect, score] : all.subspan(label * places, std::min(places, most))) {
      if (score == 0) break;
      boxes.push_back({rect.x0, rect.y0, rect.x1, rect.y1, label, {}, score});
    }
  }
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  return boxes;
}

bool fills_its_places(const Tensor& row, int64_t classes) {
  const std::span<const ScoredBox> all = scored_boxes(row);
  const std::size_t places = all.size() / classes;
  for (std::size_t last = places - 1; last < all.size(); last += places) {
    if (all[last].score > 0) return true;
  }
  return false;
}

Tensor suppress_on_host(const Tensor& output, const BoxWindow& window) {
  const Problem problem{
      &suppress_op, {}, {type_of(output)}, {kept_type(type_of(output), INT64_MAX)}};
  Tensor row(problem.output().shape);
  const std::array inputs{const_cast<void*>(output.data()),
                          static_cast<void*>(const_cast<BoxWindow*>(&window))};
  const std::array outputs{row.data()};
  Suppression<float> job(problem, output.layout());
  job.bind(Launch{inputs, outputs});
  for (int64_t item = 0; item < job.count; ++item) job(item);
  return row;
}

Assignment add_assignment(Graph& graph, Segment segment, const PyramidSettings& pyramid,
                          ValueId logits, ValueId boxes) {
  const Extents e = graph.type(logits).extents();
  const int64_t rows = graph.type(boxes).shape[1] / BoxRow::floats;
  const ValueId picks =
      graph.add_value({DType::f32, {e.batch, rows * int64_t{sizeof(Picks) / sizeof(float)}}});
  const TensorType by_point{DType::f32, {e.batch, 1, e.positions}};
  const Assignment result{graph.add_value(by_point), graph.add_value(by_point)};
  graph.nodes.push_back({&pick_points_op, pyramid, {logits, boxes}, {picks}, segment});
  graph.nodes.push_back(
      {&match_points_op, pyramid, {boxes, picks}, {result.owners, result.targets}, segment});
  return result;
}

ValueId add_point_sums(Graph& graph, Segment segment, const char* name, ValueId values,
                       double start) {
  const Extents e = graph.type(values).extents();
  const ValueId sums = graph.add_value({DType::f32, {e.batch, e.channels}});
  add_formula_node(graph, name, {values}, {sums}, [&](const Terms& in) {
    return Terms{in[0] + start / static_cast<double>(e.positions)};
  }).segment = segment;
  return sums;
}

}  // namespace convolt
