#include "tasks/detect/detect.hpp"

#include <algorithm>

#include "data/learnable.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/detect/box_report.hpp"
#include "tasks/detect/scenes.hpp"

namespace convolt {
namespace {

/// Calls `visit(rows)` for each example.
template <class Visitor>
void for_each_scene(const Examples& examples, const Visitor& visit) {
  if (examples.size() == 0) return;
  const Tensor targets = checked_boxes(examples, limits::classes);
  for (int64_t i = 0; i < examples.size(); ++i) visit(rows_of(targets, i));
}

class ObjectDetection final : public Task {
 public:
  std::vector<std::string> metric_names() const override { return {"map", "map50"}; }
  bool takes_targets() const override { return true; }

  void check(const Dataset& data) const override {
    int64_t objects = 0;
    for_each_scene(data.train, [&](const std::vector<BoxRow>& rows) {
      objects += std::ranges::count(rows, 0, &BoxRow::crowd);
    });
    if (objects == 0) reject("no training image has a box, so nothing can be learnt");
    expect_learnable(data, true);
  }

  void complete(Model& model, const Dataset& data) const override {
    adopt_classes(model, data.classes);
    int classes = 0;
    model.max_boxes() = 1;
    for (const Examples* split : {&data.train, &data.validation, &data.test}) {
      for_each_scene(*split, [&](const std::vector<BoxRow>& rows) {
        for (const BoxRow& row : rows) classes = std::max(classes, static_cast<int>(row.label) + 1);
        if (split == &data.train)
          model.max_boxes() = std::max(model.max_boxes(), static_cast<int>(rows.size()));
      });
    }
    if (data.classes.empty() && classes != model.class_count()) model.set_class_count(classes);
  }

  void describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                std::vector<int64_t>& class_counts) const override {
    for (const TrueBox& box : example.boxes.emplace(true_boxes(examples, index)))
      ++class_counts.at(box.label);
  }

  std::string picture(const Examples& examples, int64_t index,
                      const std::vector<std::string>& classes,
                      std::string_view text) const override {
    return html::with_true_boxes(examples, index, classes, text);
  }

  std::string legend(const std::vector<std::string>& classes) const override {
    return html::box_legend(classes);
  }
};

}  // namespace

const Task& detection() {
  static const ObjectDetection task;
  return task;
}

}  // namespace convolt
