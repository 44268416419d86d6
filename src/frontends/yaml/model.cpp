#include "convolt/model.hpp"

#include "core/internals.hpp"
#include "data/fit.hpp"
#include "data/fit_channels.hpp"
#include "frontends/yaml/architecture.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/key_places.hpp"
#include "frontends/yaml/layers.hpp"
#include "frontends/yaml/task_keys.hpp"

namespace convolt {
namespace {

/// What code gives a model becomes a node, and so meets the same checks as a file.
struct ToNode {
  yaml::Node operator()(bool flag) const { return yaml::Node::flag(flag); }
  yaml::Node operator()(std::int64_t number) const {
    return yaml::Node::plain(std::to_string(number));
  }
  yaml::Node operator()(double number) const { return yaml::Node::number(number); }
  yaml::Node operator()(const std::string& text) const { return yaml::Node::string(text); }

  yaml::Node operator()(const Setting::List& settings) const {
    yaml::Node list = yaml::Node::list();
    for (const Setting& setting : settings) list.items.push_back(std::visit(*this, setting.value));
    return list;
  }
};

yaml::Node make_entry(std::string_view type, const Settings& settings, const yaml::Place& place) {
  if (settings.empty()) return yaml::Node::plain(std::string(type)).locate(place);
  yaml::Node keys;
  for (const auto& [name, setting] : settings) {
    if (keys.find(name) != nullptr) yaml::fail_at(place, "duplicate key {}", yaml::quote(name));
    keys.set(name, std::visit(ToNode(), setting.value));
  }
  yaml::Node entry;
  entry.set(std::string(type), std::move(keys));
  return entry.locate(place);
}

yaml::Node as_key(const char* name, yaml::Node value, const Model& model) {
  value.key = name;
  return value.locate(yaml::Place::named(model.origin()));
}

/// Unlike `Node::set`, it keeps an entry of the same name, for the reader to refuse.
yaml::Node with_entry(yaml::Node map, const std::string& name, yaml::Node value) {
  map.kind = yaml::Node::Kind::map;
  value.key = name;
  map.items.push_back(std::move(value));
  return map;
}

void expect_own_layers(const Model& model) {
  if (!model.is_imported()) return;
  fail(ErrorCode::invalid_model, "{}: nothing can be added to the graph of an ONNX file",
       model.origin());
}

std::shared_ptr<Architecture> rebuild(const Architecture& architecture, int classes) {
  return std::make_shared<Architecture>(architecture.sections(), classes);
}

}  // namespace

Model::Model() : architecture_(std::make_shared<Architecture>(Architecture::Sections(), 0)) {}

Model::Model(const Shape& input, int classes) : Model() {
  set_input(input).set_class_count(classes);
}

Model& Model::add(std::string_view type, const Settings& keys) {
  expect_own_layers(*this);
  const std::size_t position = architecture_->sections().layers.items.size();
  const yaml::Node entry =
      make_entry(type, keys, yaml::Place::named(fmt::format("{}, layer {}", origin_, position)));
  if (architecture_.use_count() > 1) architecture_ = std::make_shared<Architecture>(*architecture_);
  try {
    architecture_->append(entry);
  } catch (const Error&) {
    architecture_ = rebuild(*architecture_, class_count());
    throw;
  }
  return *this;
}

Model& Model::add_input(const std::string& name, const Shape& shape) {
  expect_own_layers(*this);
  Architecture::Sections sections = architecture_->sections();
  if (sections.inputs.is_null() && !input_.empty())
    sections.inputs.set("input", yaml::Node::numbers(input_));
  sections.inputs =
      as_key("inputs", with_entry(sections.inputs, name, yaml::Node::numbers(shape)), *this);
  architecture_ = std::make_shared<Architecture>(std::move(sections), class_count());
  if (input_.empty()) input_ = architecture_->inputs()[0].shape;
  return *this;
}

Model& Model::add_output(const std::string& name, const std::string& from) {
  expect_own_layers(*this);
  Architecture::Sections sections = architecture_->sections();
  const yaml::Node earlier{.items = read_outputs(sections.outputs)};
  sections.outputs = as_key("outputs", with_entry(earlier, name, yaml::Node::string(from)), *this);
  architecture_ = std::make_shared<Architecture>(std::move(sections), class_count());
  return *this;
}

Model& Model::set_input(const Shape& input) {
  input_ = input.empty() ? input : read_input(as_key("input", yaml::Node::numbers(input), *this));
  if (!input_.empty() && input_[0] == 1) fit_channels(normalization_, input_);
  return *this;
}

Model& Model::set_crop(double share) {
  fit_.crop = share == 0 ? 0 : read_crop(as_key("crop", yaml::Node::number(share), *this));
  return *this;
}

Model& Model::set_background(ImageFit::Rgb colour) {
  fit_.background = colour;
  fit_.lacks_background = false;
  return *this;
}

Model& Model::set_interpolation(Interpolation interpolation) {
  fit_.interpolation = interpolation;
  return *this;
}

ImageFit Model::crop() const {
  ImageFit fit = fit_;
  fit.letterbox = task_ == "detect";
  return fit;
}

Model& Model::set_tile(bool tile) {
  fit_.tile = tile;
  return *this;
}

std::string Model::task_name() const {
  if (!task_.empty()) return task_;
  const Loss loss = recipe_.loss;
  return loss == Loss::cross_entropy ? "classify" : loss == Loss::bce ? "multilabel" : "regress";
}

Model& Model::set_task(const std::string& name) {
  if (name == task_) return *this;
  const bool was_classifier = classifies();
  task_ = read_task(as_key("task", name.empty() ? yaml::Node() : yaml::Node::string(name), *this));
  target_scale_ = {};
  if (task_.empty()) return *this;
  adapt_recipe(*this);
  if (drops_crop(task_, was_classifier)) fit_.crop = 0;
  if (task_ != "detect") max_boxes_ = 0;
  if (task_ != "segment") {
    fit_.tile = false;
    ignored_.reset();
  }
  return *this;
}

int Model::class_count() const { return architecture_->classes(); }

Model& Model::set_class_count(int count) {
  const ClassList classes = read_classes(as_key("classes", write_classes({count}), *this));
  architecture_ = rebuild(*architecture_, classes.count);
  class_names_.clear();
  return *this;
}

Model& Model::set_class_names(const std::vector<std::string>& names) {
  ClassList classes = read_classes(as_key("classes", write_classes({0, names}), *this));
  architecture_ = rebuild(*architecture_, classes.count);
  class_names_ = std::move(classes.names);
  return *this;
}

std::vector<Layer> layers_of(const Model& model) {
  const std::vector<Layer>& layers = Internals::architecture(model).layers();
  if (layers.empty()) fail(ErrorCode::invalid_model, "{}: there are no layers", model.origin());
  if (model.input().empty()) {
    fail(ErrorCode::invalid_model,
         "{}: the shape of the input isn't known; give it, as in 'input: [3, 32, 32]'",
         model.origin());
  }
  read_normalization(KeyPlaces(model).data(), model.input());
  return layers;
}

}  // namespace convolt
