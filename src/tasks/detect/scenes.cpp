#include "tasks/detect/scenes.hpp"

#include "data/originals.hpp"
#include "formats/bytes.hpp"

namespace convolt {

bool has_box_files(const Examples& examples) {
  return examples.originals != nullptr && !examples.originals->boxes.empty();
}

Tensor checked_boxes(const Examples& examples, int64_t classes) {
  const Shape& shape = examples.targets.shape();
  if (!examples.has_targets() || shape.size() != 3 || shape[2] != BoxRow::floats) {
    reject("the task detect needs boxes, as targets of N x rows x 6, but the data has {}",
           examples.has_targets() ? "targets of " + to_string(shape) : "one label for each image");
  }
  Tensor targets = examples.targets.to(DType::f32);
  const auto* rows = static_cast<const BoxRow*>(targets.data());
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
    const auto& [rect, label, crowd] = rows[i];
    if (label == -1) continue;
    if (label < 0 || label >= static_cast<float>(classes) || label != std::floor(label)) {
      reject("example {} has a box with the label {}; expected 0 to {}, or -1 for no box",
             i / shape[1], label, classes - 1);
    }
    if (!(rect.x0 < rect.x1 && rect.y0 < rect.y1 && std::isfinite(rect.area())) ||
        (crowd != 0 && crowd != 1)) {
      reject(
          "example {} has a box from ({}, {}) to ({}, {}) with the crowd flag {}; expected its "
          "top left and bottom right corners, and 0 or 1",
          i / shape[1], rect.x0, rect.y0, rect.x1, rect.y1, crowd);
    }
  }
  return targets;
}

std::vector<BoxRow> rows_of(const Tensor& targets, int64_t index) {
  const Tensor own = targets.rows(index, 1).to(DType::f32);
  const auto* first = static_cast<const BoxRow*>(own.data());
  std::vector<BoxRow> rows(first, first + own.shape()[1]);
  std::erase_if(rows, [](const BoxRow& row) { return row.label < 0; });
  return rows;
}

std::vector<TrueBox> true_boxes(const Examples& examples, int64_t index) {
  if (has_box_files(examples)) return examples.originals->boxes[index].boxes;
  std::vector<TrueBox> boxes;
  for (const auto& [rect, label, crowd] : rows_of(examples.targets, index))
    boxes.push_back({rect.x0, rect.y0, rect.x1, rect.y1, static_cast<int>(label), crowd != 0});
  return boxes;
}

ImageSize scene_size(const Examples& examples, int64_t index, ImageSize input) {
  if (!has_box_files(examples)) return input;
  return {examples.originals->facts[index].width, examples.originals->facts[index].height};
}

}  // namespace convolt
