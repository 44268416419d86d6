#include "frontends/yaml/model_file.hpp"

#include <algorithm>

#include "convolt/run_files.hpp"
#include "core/installation.hpp"
#include "core/internals.hpp"
#include "core/text.hpp"
#include "data/provenance.hpp"
#include "formats/file.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/hub/recipe.hpp"
#include "frontends/hub/timm.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/architecture.hpp"
#include "frontends/yaml/backbone.hpp"
#include "frontends/yaml/base.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/key_places.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/overrides.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "frontends/yaml/syntax/parse.hpp"
#include "frontends/yaml/syntax/print.hpp"
#include "frontends/yaml/syntax/values.hpp"
#include "frontends/yaml/task_keys.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// The model comes first on a command line, where it is easily forgotten.
constexpr std::string_view is_it_a_model =
    "is it a model file? Images go after the model, and a file of weights goes with --weights";

void check_file_size(std::uintmax_t bytes, const std::string& origin) {
  if (bytes > model_limits::file_bytes) {
    fail(ErrorCode::invalid_model, "{}: its {} pass the limit of {}; {}", origin,
         format_bytes(static_cast<std::int64_t>(bytes)), format_bytes(model_limits::file_bytes),
         is_it_a_model);
  }
}

/// UTF-8, with lines that end in a line feed alone.
std::string plain_text(const std::string& bytes, const std::string& origin) {
  std::string text;
  try {
    text = decode_text(bytes);
  } catch (const Error& error) {
    fail(ErrorCode::invalid_model, "{}: {}; {}", origin, error.what(), is_it_a_model);
  }
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  std::erase(text, '\r');
  return text;
}

/// A task brings its loss.
yaml::Node with_loss(yaml::Node train, const yaml::Node& task) {
  if (!task.is_null() && (train.is_null() || train.is_map()) && section(train, "loss").is_null())
    train.set("loss", yaml::Node::plain(name_of(loss_of_task(task.text))).locate(task.place));
  return train;
}

bool states_background(const yaml::Node& root) {
  return !section(section(root, "data"), "background").is_null();
}

/// `name` is no file's. Empty-handed if there are no shipped models.
std::optional<fs::path> find_shipped(const fs::path& name) {
  std::error_code ignored;
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(shipped_models(), ignored)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".yaml") continue;
    if (file.stem() == name) return file;
    names.push_back(file.stem());
  }
  if (name.native().starts_with("timm/"))
    fail(ErrorCode::invalid_data, "{0} is no file; did you mean hf:{0}?", printable(name.native()));
  if (names.empty()) return {};
  std::ranges::sort(names);
  fail(ErrorCode::invalid_data, "{} is no file, folder or shipped model; {}",
       printable(name.native()), suggest(name.native(), names));
}

}  // namespace

const yaml::Node& section(const yaml::Node& root, std::string_view name) {
  static const yaml::Node absent;
  const yaml::Node* found = root.find(name);
  return found != nullptr ? *found : absent;
}

Model ModelFile::read(const yaml::Node& root, const std::string& origin, Base base) {
  yaml::expect_keys(root, "a model file",
                    {"layers", "input", "classes", "blocks", "data", "train", "inputs", "outputs",
                     "task", "base", "backbone", "backbone_layers", "backbone_input"});
  Model model;
  if (base) {
    expect_no_layers(root);
    model.built_in_ = base->defaults().built_in;
  }
  model.base_ = std::move(base);
  model.origin_ = origin;
  model.input_ = read_input(section(root, "input"));
  ClassList classes = read_classes(section(root, "classes"));
  model.class_names_ = std::move(classes.names);
  if (root.find("layers") != nullptr) expect_layer_list(section(root, "layers"));
  model.architecture_ = std::make_shared<Architecture>(
      Architecture::Sections{section(root, "inputs"), section(root, "blocks"),
                             section(root, "layers"), section(root, "outputs")},
      classes.count);
  if (const yaml::Node& inputs = section(root, "inputs"); !inputs.is_null()) {
    if (!model.input_.empty())
      yaml::fail_at(section(root, "input").place, "a model has either 'input' or 'inputs'");
    model.input_ = model.architecture_->inputs()[0].shape;
  }
  model.normalization_ = read_normalization(section(root, "data"), model.input_);
  model.fit_.crop = read_crop(section(section(root, "data"), "crop"));
  model.fit_.background = read_background(section(section(root, "data"), "background"));
  model.fit_.interpolation = read_interpolation(section(section(root, "data"), "interpolation"));
  read_task_data(section(root, "data"), model);
  model.task_ = read_task(section(root, "task"));
  model.recipe_ = read_recipe(with_loss(section(root, "train"), section(root, "task")));
  if (model.task_.empty() && model.classifies() && has_segmenter_keys(model))
    model.task_ = "segment";
  if (!model.task_.empty() && model.recipe_.loss != loss_of_task(model.task_)) {
    yaml::fail_at(section(root, "task").place, "the task '{}' needs the loss {}", model.task_,
                  name_of(loss_of_task(model.task_)));
  }
  if (const yaml::Node* layers = root.find("backbone_layers")) {
    expect_layer_list(*layers);
    model.backbone_reader_ = std::make_shared<BackboneReader>(BackboneReader{
        section(root, "blocks"), *layers, section(root, "outputs"), model.recipe_.groups,
        model.input_, read_input(section(root, "backbone_input"))});
  } else if (const yaml::Node* input = root.find("backbone_input")) {
    yaml::fail_at(input->place, "'backbone_input' needs 'backbone_layers'; use 'input'");
  }
  model.key_places_ = std::make_shared<KeyPlaces>(model, root);
  return model;
}

yaml::Node ModelFile::write(const Model& model) {
  yaml::Node root = yaml::Node::map();
  const auto put = [&](const char* name, yaml::Node value) {
    if (value.is_scalar() || !value.items.empty()) root.set(name, std::move(value));
  };
  if (model.base_) put("base", yaml::Node::string(fs::absolute(model.base_->file())));
  if (!model.task().empty()) put("task", yaml::Node::plain(model.task()));
  const Architecture::Sections& sections = Internals::architecture(model).sections();
  if (yaml::Node inputs = sections.inputs; inputs.is_null()) {
    put("input", yaml::Node::numbers(model.input()));
  } else {
    if (!model.input().empty()) inputs.items[0].items = yaml::Node::numbers(model.input()).items;
    put("inputs", std::move(inputs));
  }
  put("classes", write_classes({model.class_count(), model.class_names()}));
  put("blocks", sections.blocks);
  put("layers", sections.layers);
  put("outputs", sections.outputs);
  const KeyPlaces keys(model);
  put("data", keys.data());
  put("train", keys.train());
  return root.locate(yaml::Place::named(model.origin()));
}

Model Model::load(const fs::path& path, const ProgressCallback& on_download) {
  std::error_code error;
  if (names_timm_model(path)) return load_timm_model(path, on_download);
  if (path == path.stem() && !fs::exists(path, error)) {
    if (const std::optional<fs::path> shipped = find_shipped(path)) return load(*shipped);
  }
  if (OnnxModel::has_extension(path) && !fs::is_directory(path, error)) {
    yaml::Node root;
    root.set("base", yaml::Node::string(path));
    const auto base = std::make_shared<const OnnxModel>(path);
    return read_with_defaults(root.locate(yaml::Place::named(path)), path, base);
  }
  const fs::path file = fs::is_directory(path, error) ? path / run_file::model : path;
  if (file != path && !fs::exists(file, error)) {
    fail(ErrorCode::invalid_model, "{}: expected a model file, or a run folder with a model.yaml",
         path.string());
  }
  if (const std::uintmax_t bytes = fs::file_size(file, error); !error) check_file_size(bytes, file);
  const std::string text = read_file(file);
  Model model = parse(text, file);
  if (file != path && is_run_of_version_1(path)) {
    model.fit_.lacks_background =
        !states_background(yaml::parse(plain_text(text, file), yaml::Place::named(file)));
  }
  return model;
}

Model Model::parse(const std::string& text, const std::string& origin) {
  return ModelFile::parse(text, origin, nullptr);
}

Model ModelFile::parse(const std::string& text, const std::string& origin, const Base& known) {
  check_file_size(text.size(), origin);
  yaml::Place start = yaml::Place::named(origin);
  start.line = 1;
  const yaml::Node root = yaml::parse(plain_text(text, origin), start);
  if (root.find("backbone") != nullptr) return read_on_backbone(root, origin);
  if (root.find("base") != nullptr)
    return known ? read_with_defaults(root, origin, known) : read_on_base(root, origin);
  Model model = read(root, origin, nullptr);
  if (root.find("layers") == nullptr) {
    yaml::fail_at(start, "a model file needs 'layers', a list of layers");
  }
  return model;
}

std::string ModelFile::stored_text(const Model& model) {
  yaml::Node root = write(model);
  if (model.base_) root.set("base", yaml::Node::plain(run_file::base));
  return yaml::print(root);
}

void ModelFile::store_base(const Model& model, const fs::path& folder) {
  if (model.base_) replace_file(folder / run_file::base, model.base_->copy());
}

Model& Model::set(const std::vector<std::string>& assignments) {
  if (assignments.empty()) return *this;
  constexpr std::string_view backbone_key = "backbone=";
  for (const std::string& assignment : assignments) {
    if (!assignment.starts_with(backbone_key)) continue;
    std::vector<std::string> others = assignments;
    std::erase(others, assignment);
    return *this = Model(*this).set_backbone(assignment.substr(backbone_key.size())).set(others);
  }
  const auto overridden = [&](const Model& model) {
    yaml::Node root = ModelFile::write(model);
    for (const std::string& assignment : assignments) apply_override(root, assignment);
    return root;
  };
  yaml::Node root = overridden(*this);
  // The recipe follows the task and the kind of input, and the normalisation a grey input, unless
  // they are assigned too.
  const Shape input = read_input(section(root, "input"));
  const std::string task = read_task(section(root, "task"));
  const bool is_grey = !input.empty() && input[0] == 1;
  const bool gets_photos = base_ && base_->file() == origin_ && classifies_photos(*base_, root) &&
                           !classifies_photos(*base_, ModelFile::write(*this));
  if (task != task_ || is_grey || gets_photos) {
    Model followed = *this;
    if (gets_photos) regularize_for_photos(followed.recipe_);
    followed.set_task(task);
    if (is_grey) followed.set_input(input);
    root = overridden(followed);
  }
  if (section(root, "base").text != section(ModelFile::write(*this), "base").text)
    fail(ErrorCode::invalid_model, "{}: 'base' can't be changed; load the other file instead",
         origin_);
  Model changed = ModelFile::read(root, origin_, base_);
  changed.pretrained_ = pretrained_;
  changed.arrays_ = arrays_;
  changed.backbone_reader_ = backbone_reader_;
  changed.fit_.lacks_background = fit_.lacks_background && !states_background(root);
  changed.provenance_ = provenance_;
  return *this = std::move(changed);
}

std::string Model::to_yaml() const { return yaml::print(ModelFile::write(*this)); }

}  // namespace convolt
