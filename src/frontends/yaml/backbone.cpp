#include "frontends/yaml/backbone.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/internals.hpp"
#include "data/fit_channels.hpp"
#include "data/training_record.hpp"
#include "frontends/hub/pretrained.hpp"
#include "frontends/hub/recipe.hpp"
#include "frontends/yaml/architecture.hpp"
#include "frontends/yaml/base.hpp"
#include "frontends/yaml/module_of.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "frontends/yaml/syntax/values.hpp"

namespace convolt {
namespace {

constexpr int coarsest_stride = 32;

yaml::Node layer_entry(const char* type, const std::string& name,
                       const std::vector<std::string>& from, yaml::Node keys = {}) {
  keys.set("name", yaml::Node::plain(name));
  yaml::Node sources = yaml::Node::list();
  for (const std::string& source : from) sources.items.push_back(yaml::Node::string(source));
  keys.set("from", from.size() == 1 ? sources.items[0] : sources);
  yaml::Node entry;
  entry.set(type, std::move(keys));
  return entry;
}

/// A classifier without its head.
class Backbone {
 public:
  Backbone(Model model, const yaml::Place& place) : model_(std::move(model)) {
    if (model_.is_imported())
      yaml::fail_at(place, "an ONNX file can't be a backbone; use hf:OWNER/NAME or a model file");
    if (model_.task() == "segment" || model_.task() == "detect") {
      yaml::fail_at(
          place,
          "{} is for the task {}, but a backbone is a classifier; to train it on, make it "
          "the model",
          model_.origin(), model_.task());
    }
    if (model_.input().size() != 3) model_.set_input({3, 224, 224});
    if (model_.class_count() == 0) model_.set_class_count(2);
    find_maps();
    if (maps_.empty()) yaml::fail_at(place, "{} makes no feature maps", model_.origin());
  }

  const Model& model() const { return model_; }
  const yaml::Node& blocks() const { return Internals::architecture(model_).sections().blocks; }

  /// Those of its own that lead to the maps, and any that `map` has added.
  const yaml::Node& layers() const { return layers_; }
  const std::set<std::string>& parameters() const { return parameters_; }

  /// The name of the map with this stride. One that it lacks is made from the nearest.
  std::string map(int stride) {
    if (maps_.contains(stride)) return maps_[stride];
    const auto finer = maps_.lower_bound(stride);
    const bool enlarges = finer == maps_.begin();
    const auto [own, source] = enlarges ? *finer : *std::prev(finer);
    yaml::Node keys;
    keys.set(enlarges ? "scale" : "kernel",
             yaml::Node::number(enlarges ? own / stride : stride / own));
    if (enlarges) keys.set("mode", yaml::Node::plain("linear"));
    const std::string name = fmt::format("stride{}", stride);
    layers_.items.push_back(layer_entry(enlarges ? "resize" : "avg_pool", name, {source}, keys));
    return maps_[stride] = name;
  }

 private:
  /// The last entry of its list of layers that gives each stride. Tokens count as the map that they
  /// were made from.
  void find_maps() {
    const std::shared_ptr<const Module> module = module_of(model_);
    const Architecture::Sections& sections = Internals::architecture(model_).sections();
    Architecture partial({.blocks = sections.blocks}, model_.class_count());
    std::string tokens;
    std::size_t used = 0;
    int stride = 0;
    for (const yaml::Node& entry : sections.layers.items) {
      partial.append(entry);
      if (partial.layers().empty()) continue;
      const std::string& name = partial.layers().back().name;
      const Shape shape = module->shape(module->layer(name).outputs[0]);
      if (element_count(shape) == shape[0] || (shape.size() != 3 && stride == 0)) break;
      layers_ = partial.sections().layers;
      used = partial.layers().size();
      tokens = shape.size() == 3 ? "" : name;
      if (shape.size() != 3) continue;
      const double ratio = static_cast<double>(model_.input()[2]) / static_cast<double>(shape[2]);
      stride = 1 << std::max(0L, std::lround(std::log2(ratio)));
      maps_[stride] = name;
    }
    if (!tokens.empty()) {
      layers_.items.push_back(layer_entry("token_grid", "token_grid", {tokens, maps_[stride]}));
      maps_[stride] = "token_grid";
    }
    for (const ParameterDef& def : module->parameters) {
      if (module->layer_places.at(def.layer) < used) parameters_.insert(def.name);
    }
  }

  Model model_;
  yaml::Node layers_ = yaml::Node::list();
  std::map<int, std::string> maps_;  ///< By stride.
  std::set<std::string> parameters_;
};

void name_maps(yaml::Node& from, Backbone& backbone) {
  for (yaml::Node& item : from.items) name_maps(item, backbone);
  for (int stride = 2; stride <= coarsest_stride; stride *= 2) {
    if (from.text == fmt::format("stride{}", stride))
      from = yaml::Node::string(backbone.map(stride)).locate(from.place);
  }
}

void rename_uses(yaml::Node& layers, const std::string& from, const std::string& to) {
  for (yaml::Node& entry : layers.items) {
    std::string& type = entry.items.empty() ? entry.text : entry.items[0].key;
    if (type == from) type = to;
  }
}

/// Gives the backbone's block of this name another, by which no weight is called.
void make_way(const std::string& name, yaml::Node& blocks, yaml::Node& layers) {
  yaml::Node* block = blocks.find(name);
  if (block == nullptr) return;
  std::string other = "backbone_" + name;
  while (blocks.find(other) != nullptr) other += "_";
  block->key = other;
  rename_uses(layers, name, other);
  for (yaml::Node& each : blocks.items) rename_uses(*each.find("layers"), name, other);
}

/// Puts the backbone's layers and blocks, and then the reader's, into a model file.
void join_layers(yaml::Node& root, Backbone& backbone, const BackboneReader& reader) {
  yaml::Node own = reader.layers;
  bool reads = false;
  for (yaml::Node& entry : own.items) {
    yaml::Node* from = entry.items.empty() ? nullptr : entry.items[0].find("from");
    if (from == nullptr) continue;
    name_maps(*from, backbone);
    from->key = "from";
    reads = reads || &entry == own.items.data();
  }
  if (!reads) {
    yaml::fail_at(own.place,
                  "the first layer after a backbone must say which map it reads, as in 'from: "
                  "stride32'");
  }
  yaml::Node layers = backbone.layers();
  yaml::Node blocks = backbone.blocks();
  for (const yaml::Node& block : reader.blocks.items) make_way(block.key, blocks, layers);
  for (const yaml::Node& block : reader.blocks.items) blocks.set(block.key, block);
  layers.items.insert(layers.items.end(), own.items.begin(), own.items.end());
  root.set("layers", std::move(layers));
  if (!blocks.is_null()) root.set("blocks", std::move(blocks));
  if (!reader.outputs.is_null()) root.set("outputs", reader.outputs);
}

/// Trained weights learn no faster than they would be fine-tuned. A detector scores better on few
/// images with a quarter of that rate, and a segmenter no better.
ParameterGroup group_of(const Backbone& backbone, const Model& whole) {
  std::set<std::string> roots;
  for (const std::string& name : backbone.parameters())
    roots.insert(name.substr(0, name.find('.')));
  const double rate = fine_tuning_recipe(Internals::pretrained(backbone.model())->archive()).lr;
  const bool detects = Internals::architecture(whole).ends_in("detect");
  return {.match = {roots.begin(), roots.end()}, .max_lr = detects ? rate / 4 : rate};
}

Model on_backbone(yaml::Node root, const std::string& origin, const yaml::Node& key,
                  const std::filesystem::path& path, const BackboneReader& layers,
                  const ProgressCallback& on_download) {
  Backbone backbone(load_base(key, path, on_download), key.place);
  join_layers(root, backbone, layers);
  Model model = ModelFile::read(root.locate(key.place), origin, nullptr);
  Internals::backbone_reader(model) = std::make_shared<BackboneReader>(layers);
  model.recipe().groups = layers.groups;
  const auto& weights = Internals::pretrained(backbone.model());
  if (weights == nullptr) return model;
  Internals::pretrained(model) = std::make_shared<Pretrained>(weights->part(backbone.parameters()));
  model.recipe().groups.insert(model.recipe().groups.begin(), group_of(backbone, model));
  model.normalization() = backbone.model().normalization();
  if (TrainingRecord record = training_record(provenance_of(backbone.model()));
      !record.digests.empty())
    set_provenance(model, {.record = std::move(record)});
  fit_channels(model.normalization(), model.input());
  return model;
}

}  // namespace

Model read_on_backbone(yaml::Node root, const std::string& origin) {
  const yaml::Node key = *root.find("backbone");
  for (const char* other : {"base", "inputs", "backbone_layers"}) {
    if (const yaml::Node* section = root.find(other))
      yaml::fail_at(section->place, "a model with a 'backbone' can't have '{}' too", other);
  }
  const auto section = [&](const char* name) {
    return root.find(name) != nullptr ? *root.find(name) : yaml::Node{.place = key.place};
  };
  expect_layer_list(section("layers"));
  const BackboneReader reader{section("blocks"), section("layers"), section("outputs"),
                              read_recipe(section("train")).groups};
  root.erase("backbone");
  return on_backbone(root, origin, key,
                     std::filesystem::path(origin).parent_path() / yaml::as_text(key), reader, {});
}

Model& Model::set_backbone(const std::filesystem::path& name, const ProgressCallback& on_download) {
  if (backbone_reader_ == nullptr) {
    fail(ErrorCode::invalid_model,
         "{} reads no backbone; that takes a model file with 'backbone' or 'backbone_layers', such "
         "as unet",
         origin_);
  }
  const yaml::Node key = yaml::Node::string(name).locate(yaml::Place::named("the backbone"));
  Model before = *this;
  if (!backbone_reader_->input.empty() && input_ == backbone_reader_->own_input)
    before.set_input(backbone_reader_->input);
  yaml::Node root = ModelFile::write(before);
  root.erase("blocks");
  return *this = on_backbone(root, origin_, key, name, *backbone_reader_, on_download);
}

}  // namespace convolt
