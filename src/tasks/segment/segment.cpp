#include "tasks/segment/segment.hpp"

#include <algorithm>

#include "data/learnable.hpp"
#include "data/masks/read_masks.hpp"
#include "data/originals.hpp"
#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/classify/weighted_loss.hpp"
#include "tasks/segment/pictures.hpp"

namespace convolt {
namespace {

/// For masks that a program has made itself, without names for their classes.
int count_mask_classes(const Dataset& data) {
  std::vector<int64_t> counts(Mask::unlabelled);
  for (const Examples* split : {&data.train, &data.validation, &data.test}) {
    for (int64_t i = 0; split->has_targets() && i < split->size(); ++i)
      add_pixel_counts(*split, i, counts);
  }
  const auto count_classes = [&] {
    return std::find_if(counts.rbegin(), counts.rend(), std::identity()).base() - counts.begin();
  };
  if (count_classes() == 256) counts[255] = 0;
  const int64_t used = std::ssize(counts) - std::ranges::count(counts, 0);
  if (used < 2 || 2 * used < count_classes()) {
    reject(
        "the masks have {} different value{} beside 255, which is unlabelled; expected two or more "
        "classes that are numbered 0, 1, 2 and so on, or a name for every number",
        used, used == 1 ? "" : "s");
  }
  return static_cast<int>(count_classes());
}

class Segmentation final : public Task {
 public:
  std::vector<std::string> metric_names() const override { return {"miou", "accuracy"}; }
  bool takes_targets() const override { return true; }

  void check(const Dataset& data) const override {
    expect_masks(data.train, ErrorCode::invalid_data);
    expect_learnable(data, true);
    if (data.classes.empty()) return;
    const std::vector<int64_t> counts = count_pixels(data.train, std::ssize(data.classes));
    if (std::ssize(counts) - std::ranges::count(counts, 0) > 1) return;
    const auto only = std::ranges::max_element(counts);
    reject("the training masks have {}, so nothing can be learnt. A mask's alpha isn't read{}",
           *only > 0 ? "only the class '" + printable(data.classes[only - counts.begin()]) + "'"
                     : "no labelled pixel",
           data.ignored ? ", and 'data.ignore' marks one of their values as unlabelled" : "");
  }

  void complete(Model& model, const Dataset& data) const override {
    adopt_classes(model, data.classes);
    if (const int count = data.classes.empty() ? count_mask_classes(data) : 0;
        count > 0 && count != model.class_count())
      model.set_class_count(count);
    if (data.ignored) model.ignored() = data.ignored;
    if (model.recipe().balance_classes)
      balance_classes(model.recipe(), count_pixels(data.train, model.class_count()));
  }

  void describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                std::vector<int64_t>& class_counts) const override {
    add_pixel_counts(examples, index, class_counts);
    const Originals* originals = examples.originals.get();
    if (originals != nullptr && !originals->masks.empty())
      example.mask = originals->masks[index].file;
  }

  std::string picture(const Examples& examples, int64_t index,
                      const std::vector<std::string>& classes,
                      std::string_view text) const override {
    return html::beside_masks(examples, index,
                              {html::shrunk(mask_of(examples, index, std::ssize(classes)))},
                              classes, text);
  }

  std::string legend(const std::vector<std::string>& classes) const override {
    return html::mask_legend(classes);
  }
};

}  // namespace

const Task& segmentation() {
  static const Segmentation task;
  return task;
}

void expect_masks(const Examples& examples, ErrorCode code) {
  if (examples.has_targets() || examples.size() == 0) return;
  fail(code,
       "the task segment needs a mask of class numbers for each image, but the data has one label "
       "for each; expected the folders images/ and masks/, or masks in train_y.npy");
}

}  // namespace convolt
