#include "frontends/yaml/base.hpp"

#include <algorithm>

#include "convolt/run_files.hpp"
#include "core/internals.hpp"
#include "data/provenance.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/module_of.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "frontends/yaml/syntax/values.hpp"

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

void change_provenance(Model& model, const std::function<void(Provenance&)>& change) {
  Provenance provenance = provenance_of(model);
  change(provenance);
  set_provenance(model, std::move(provenance));
}

}  // namespace

ModelFile::Base load_base(const yaml::Node& key, const fs::path& folder) {
  const fs::path file = folder / yaml::as_text(key);
  if (!OnnxModel::has_extension(file))
    yaml::fail_expecting(key, "the name of an ONNX file, FILE.onnx");
  try {
    return std::make_shared<const OnnxModel>(file);
  } catch (const Error& error) {
    fail_in(to_string(key.place), error);
  }
}

void expect_no_layers(const yaml::Node& root) {
  for (const char* key : {"layers", "blocks", "inputs", "outputs"}) {
    if (const yaml::Node* section = root.find(key))
      yaml::fail_at(section->place, "a model from an ONNX file can't have '{}' too", key);
  }
}

Model read_with_defaults(yaml::Node root, const std::string& origin, const ModelFile::Base& base) {
  const OnnxModel::Defaults& defaults = base->defaults();
  fill_in(root, "input", yaml::Node::numbers(defaults.input));
  fill_in(root, "classes", write_classes({defaults.classes, defaults.class_names}));
  fill_in_section(root, "data", write_data(defaults.normalization, defaults.fit));
  fill_in_section(root, "train", write_recipe(defaults.recipe));
  Model model = ModelFile::read(root.locate(yaml::Place::named(origin)), origin, base);
  change_provenance(model, [&](Provenance& own) { own.classes = defaults.class_names; });
  return model;
}

std::shared_ptr<const onnx::Imported> import_base(const Model& model) {
  return Internals::base(model)->imported({{model.input(), Internals::arrays(model)},
                                           model.class_count(),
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

Model& Model::reset_head() {
  change_provenance(*this, [](Provenance& own) { own.gets_fresh_head = true; });
  return *this;
}

void Model::expect_weights() const {
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::invalid_argument, "{} {}", printable(origin_), reason);
  };
  const std::shared_ptr<const Module> module = module_of(*this);
  const bool has_all = std::ranges::all_of(
      module->parameters, [](const ParameterDef& def) { return def.stored != nullptr; });
  if (!base_)
    return has_all ? void() : refuse("holds no weights; give a run folder, or add --weights FILE");
  const fs::path& file = base_->file();
  if (std::error_code ignored; file.filename() == run_file::base &&
                               fs::exists(file.parent_path() / run_file::model, ignored))
    refuse("holds only the weights from before training; give its run folder instead");
  if (!has_all) {
    refuse(
        fmt::format("has no trained head for {} classes; train it on them first", class_count()));
  }
  if (const std::string& node = import_base(*this)->training_node; !node.empty()) {
    refuse(
        fmt::format("was exported in training mode, as its {} shows, so it can only be trained; "
                    "to predict, export it in evaluation mode",
                    node));
  }
}

}  // namespace convolt
