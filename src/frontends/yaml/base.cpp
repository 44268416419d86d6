#include "frontends/yaml/base.hpp"

#include "convolt/run_files.hpp"
#include "core/internals.hpp"
#include "data/provenance.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/hub/pretrained.hpp"
#include "frontends/hub/recipe.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/module_of.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "frontends/yaml/syntax/values.hpp"
#include "frontends/yaml/task_keys.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

void fill_in(yaml::Node& map, const std::string& key, yaml::Node value) {
  if (map.find(key) == nullptr && (value.is_scalar() || !value.items.empty()) &&
      (map.is_null() || map.is_map())) {
    map.set(key, std::move(value));
  }
}

/// Key by key.
void fill_in_section(yaml::Node& root, const std::string& name, const yaml::Node& defaults) {
  fill_in(root, name, defaults);
  for (const yaml::Node& item : defaults.items) fill_in(*root.find(name), item.key, item);
}

}  // namespace

Model load_base(const yaml::Node& key, const fs::path& beside_file,
                const ProgressCallback& on_download) {
  constexpr int deepest = 8;
  thread_local int depth = 0;
  if (depth == deepest)
    yaml::fail_at(key.place, "bases lead back to each other, or nest too deeply");
  ++depth;
  try {
    std::error_code ignored;
    const fs::path path = fs::exists(beside_file, ignored) ? beside_file : fs::path(key.text);
    Model base = Model::load(path, on_download);
    if (fs::exists(path / run_file::model, ignored)) {
      Internals::pretrained(base) =
          std::make_shared<Pretrained>(path / run_file::weights, base.input());
      base.follow_weights(path / run_file::weights);
    }
    --depth;
    return base;
  } catch (const Error& error) {
    --depth;
    fail_in(to_string(key.place), error);
  }
}

Model read_on_base(yaml::Node root, const std::string& origin) {
  const yaml::Node key = *root.find("base");
  const fs::path path = fs::path(origin).parent_path() / yaml::as_text(key);
  expect_no_layers(root);
  if (OnnxModel::has_extension(path)) {
    try {
      return read_with_defaults(root, origin, std::make_shared<const OnnxModel>(path));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::invalid_model) throw;  // It has its place already.
      fail_in(to_string(key.place), error);
    }
  }
  Model base = load_base(key, path);
  if (const yaml::Node* task = root.find("task")) base.set_task(read_task(*task));
  root.erase("base");
  for (const yaml::Node& section : ModelFile::write(base).items) {
    const bool has_keys = section.key == "data" || section.key == "train";
    has_keys ? fill_in_section(root, section.key, section) : fill_in(root, section.key, section);
  }
  Model model = ModelFile::read(root, origin, Internals::base(base));
  Internals::pretrained(model) = Internals::pretrained(base);
  Internals::provenance(model) = Internals::provenance(base);
  return model;
}

void expect_no_layers(const yaml::Node& root) {
  for (const char* key : {"layers", "blocks", "inputs", "outputs"}) {
    if (const yaml::Node* section = root.find(key))
      yaml::fail_at(section->place, "a model with a 'base' can't have '{}' too", key);
  }
}

bool classifies_photos(const OnnxModel& base, const yaml::Node& root) {
  constexpr std::int64_t smallest_side = 64;
  const OnnxModel::Defaults& defaults = base.defaults();
  const Shape input = read_input(section(root, "input"));
  const yaml::Node& loss = section(section(root, "train"), "loss");
  const bool classifies = loss.is_null() ? defaults.recipe.loss == Loss::cross_entropy
                                         : loss.text == name_of(Loss::cross_entropy);
  const bool has_mean =
      !section(section(root, "data"), "mean").is_null() || !defaults.normalization.mean.empty();
  return defaults.classes > 0 && classifies && has_mean && input.size() == 3 && input[0] == 3 &&
         std::min(input[1], input[2]) >= smallest_side;
}

Model read_with_defaults(yaml::Node root, const std::string& origin, const ModelFile::Base& base) {
  const OnnxModel::Defaults& defaults = base->defaults();
  fill_in(root, "input", yaml::Node::numbers(defaults.input));
  fill_in(root, "classes", write_classes({defaults.classes, defaults.class_names}));
  if (!defaults.task.empty()) fill_in(root, "task", yaml::Node::string(defaults.task));
  Model settings;
  settings.recipe() = defaults.recipe;
  if (classifies_photos(*base, root)) regularize_for_photos(settings.recipe());
  settings.set_tile(defaults.fit.tile).ignored() = defaults.ignored;
  if (const yaml::Node* task = root.find("task")) settings.set_task(read_task(*task));
  if (settings.task() == "regress") settings.target_scale() = defaults.target_scale;
  yaml::Node data = write_data(defaults.normalization, defaults.fit);
  write_task_data(settings, data);
  fill_in_section(root, "data", data);
  fill_in_section(root, "train", write_recipe(settings.recipe()));
  Model model = ModelFile::read(root.locate(yaml::Place::named(origin)), origin, base);
  set_provenance(model, {.classes = defaults.class_names, .record = {defaults.runs}});
  return model;
}

std::shared_ptr<const onnx::Imported> import_base(const Model& model) {
  // A detector's output has more than its classes, and its head is never replaced.
  return Internals::base(model)->imported({{model.input(), Internals::arrays(model)},
                                           model.task() == "detect" ? 0 : model.class_count(),
                                           provenance_of(model).gets_fresh_head,
                                           colours_of(model)});
}

Model& Model::fit_inputs(const NamedTensors& arrays) {
  if (!base_) {
    const Shape first = arrays.empty() ? Shape() : arrays.begin()->second.shape();
    return input_.empty() && !first.empty() ? set_input(without_batch(first)) : *this;
  }
  const std::vector<onnx::ValueInfo> inputs = onnx::inputs_of(base_->graph());
  arrays_.clear();
  for (const auto& [name, array] : arrays)
    arrays_[name.empty() ? inputs[0].name : name] = array.shape();
  return input_.empty() ? set_input(onnx::example_of_first_input(base_->graph(), {{}, arrays_}))
                        : *this;
}

}  // namespace convolt
