#include "frontends/yaml/task_keys.hpp"

#include "core/installation.hpp"
#include "data/provenance.hpp"
#include "formats/limits.hpp"
#include "frontends/hub/recipe.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/fields.hpp"
#include "frontends/yaml/key_places.hpp"
#include "frontends/yaml/recipe_keys.hpp"

namespace convolt {
namespace {

MaskValue read_mask_value(const yaml::Node& node) {
  if (node.text == "none") return {};
  if (!node.is_list()) return {static_cast<std::int32_t>(yaml::as_integer(node, {0, 65535}))};
  if (node.items.size() != 3) yaml::fail_expecting(node, "a number, [red, green, blue] or none");
  const auto [red, green, blue] = read_background(node);
  return {MaskValue::first_colour + (red << 16 | green << 8 | blue)};
}

yaml::Node write_mask_value(MaskValue value) {
  const int code = value.code;
  if (code == MaskValue::none) return yaml::Node::plain("none");
  if (!value.is_colour()) return yaml::Node::number(code);
  return yaml::Node::numbers(std::vector{code >> 16 & 255, code >> 8 & 255, code & 255});
}

fields::Fields task_fields(TargetScale& scale, std::optional<MaskValue>& ignored, bool& tile,
                           int& max_boxes) {
  constexpr double large = std::numeric_limits<float>::max();
  return {
      fields::field("target_mean", scale.mean, fields::number({-large, large})),
      fields::field("target_std", scale.std,
                    fields::number({.min = 0, .max = large, .above_min = true})),
      fields::field("ignore", ignored, fields::Codec<MaskValue>{read_mask_value, write_mask_value}),
      fields::optional_field("tile", tile, fields::flag()),
      fields::optional_field("max_boxes", max_boxes, fields::integer({1, limits::boxes}))};
}

/// Whether a key was chosen for other data, by a shipped model or a classifier's run.
bool is_borrowed(const Model& model, std::string_view key) {
  const KeyPlaces places(model);
  const std::filesystem::path file = *places[key].source;
  std::error_code ignored;
  return model.recipe().loss != Loss::mse &&
         (std::filesystem::equivalent(file.parent_path(), shipped_models(), ignored) ||
          is_run_folder(file.parent_path()));
}

/// A number such as an angle or a position may change when its image is mirrored or moved.
void drop_borrowed_augmentation(Model& model) {
  Recipe& recipe = model.recipe();
  if (recipe.augment == fine_tuning_augmentation() || is_borrowed(model, "train.augment"))
    recipe.augment = {};
  if (is_borrowed(model, "train.test_augment")) recipe.test_augment = {};
}

}  // namespace

std::string read_task(const yaml::Node& node) {
  const std::vector<std::string> tasks{"classify", "multilabel", "regress", "segment", "detect"};
  return node.is_null() ? "" : tasks[yaml::as_choice(node, tasks)];
}

Loss loss_of_task(std::string_view task) {
  if (task == "multilabel" || task == "detect") return Loss::bce;
  return task == "regress" ? Loss::mse : Loss::cross_entropy;
}

void adapt_recipe(Model& model) {
  const std::string& task = model.task();
  if (task == "regress") drop_borrowed_augmentation(model);
  Recipe& recipe = model.recipe();
  recipe.loss = loss_of_task(task);
  if (task != "segment") recipe.dice = 0;
  if (task != "detect") recipe.augment.mosaic = 0;
  if (recipe.loss == Loss::cross_entropy) return;
  recipe.label_smoothing = 0;
  recipe.class_weights.clear();
  recipe.balance_classes = false;
}

void read_task_data(const yaml::Node& section, Model& model) {
  bool tile = false;
  for (const fields::Field& field :
       task_fields(model.target_scale(), model.ignored(), tile, model.max_boxes())) {
    const yaml::Node* node = section.find(field.name);
    if (node != nullptr && !node->is_null()) field.read(*node);
  }
  model.set_tile(tile);
}

void write_task_data(const Model& model, yaml::Node& section) {
  TargetScale scale = model.target_scale();
  std::optional<MaskValue> ignored = model.ignored();
  bool tile = model.crop().tile;
  int max_boxes = model.max_boxes();
  for (const fields::Field& field : task_fields(scale, ignored, tile, max_boxes)) {
    if (yaml::Node node = field.write(); !node.is_null()) section.set(field.name, std::move(node));
  }
}

bool has_segmenter_keys(const Model& model) {
  return model.crop().tile || model.ignored() || model.recipe().dice > 0;
}

void check_task(const Model& model) {
  const Recipe& recipe = model.recipe();
  const auto only_for = [&](const char* task, bool is_set, const std::string& key) {
    if (!is_set || model.task_name() == task) return;
    KeyPlaces(model).refuse(key, "'{}' is only for the task {}", key, task);
  };
  const TargetScale& scale = model.target_scale();
  only_for("regress", !scale.mean.empty() || !scale.std.empty(), "data.target_mean");
  only_for("segment", model.crop().tile, "data.tile");
  only_for("segment", model.ignored().has_value(), "data.ignore");
  only_for("segment", recipe.dice > 0, "train.dice");
  only_for("detect", model.max_boxes() > 0, "data.max_boxes");
  only_for("detect", recipe.augment.mosaic > 0, "train.augment.mosaic");
  if (model.task() == "detect" && model.crop().crop > 0)
    KeyPlaces(model).refuse("data.crop", "a detector sees all of an image, so it takes no 'crop'");
  if (!model.task().empty() && recipe.loss != loss_of_task(model.task())) {
    KeyPlaces(model).refuse("train.loss", "the task '{}' needs the loss {}", model.task(),
                            name_of(loss_of_task(model.task())));
  }
}

}  // namespace convolt
