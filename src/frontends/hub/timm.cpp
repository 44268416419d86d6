#include "frontends/hub/timm.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "convolt/dataset.hpp"
#include "convolt/run_files.hpp"
#include "core/installation.hpp"
#include "core/internals.hpp"
#include "data/class_order.hpp"
#include "data/provenance.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "frontends/hub/architectures.hpp"
#include "frontends/hub/cache.hpp"
#include "frontends/hub/pretrained.hpp"
#include "frontends/hub/recipe.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view hub_prefix = "hf:";
constexpr const char* config_file = "config.json";
constexpr const char* weights_file = "model.safetensors";

/// Older files have all keys at the top.
json preprocessing_in(const json& config) { return config.value("pretrained_cfg", config); }

std::vector<std::string> own_class_names(const json& config) {
  auto names = config.value("label_names", std::vector<std::string>());
  const json descriptions = config.value("label_descriptions", json::object());
  for (std::string& name : names) name = descriptions.value(name, name);
  return made_unique(std::move(names));
}

void set_classes(Model& model, const json& config) {
  const int count = config.at("num_classes");
  std::vector<std::string> names = own_class_names(config);
  if (names.empty() && count == 1000 &&
      preprocessing_in(config).value("tag", "").find("in1k") != std::string::npos)
    names = load_class_names(shipped_models() / "imagenet-1k.txt");
  if (!names.empty() && std::ssize(names) != count)
    reject("it names {} of its {} classes", names.size(), count);
  // A model that was published without a head gets an untrained one.
  names.empty() ? model.set_class_count(count > 0 ? count : 2) : model.set_class_names(names);
  set_provenance(model, {.classes = names});
}

void set_preprocessing(Model& model, const json& keys) {
  const std::string mode = keys.value("crop_mode", "center");
  const double crop = keys.value("crop_pct", 0.875);
  if (mode != "center" && !(mode == "squash" && crop == 1))
    reject("its 'crop_mode' is '{}', which isn't supported", printable(mode));
  if (!(crop > 0 && crop <= 1)) reject("its 'crop_pct' is {}; expected at most 1", crop);
  const auto assigned = [&](const char* key, const char* own) {
    return fmt::format("{}={}", key, keys.at(own).dump());
  };
  model.set({assigned("input", "input_size"), assigned("data.mean", "mean"),
             assigned("data.std", "std"), assigned("data.interpolation", "interpolation")});
  model.set_crop(mode == "center" ? crop : 0);
}

/// All but the weights.
Model described_by(const std::string& text, const std::string& origin) try {
  const json config = json::parse(text);
  if (!config.contains("architecture")) {
    reject(
        "it isn't a model of timm's, since its {} names no 'architecture'. Export it to ONNX, and "
        "give that file as the model",
        config_file);
  }
  if (!config.value("model_args", json::object()).empty()) {
    reject(
        "its 'model_args' change the architecture; export it to ONNX, and give that file as the "
        "model");
  }
  Model layers = timm_architecture(config["architecture"], config.value("global_pool", ""));
  layers.recipe() = {};
  Model model = Model::parse(layers.to_yaml(), origin);
  set_preprocessing(model, preprocessing_in(config));
  set_classes(model, config);
  return model;
} catch (const json::exception& error) {
  reject("its {} is damaged: {}", config_file, printable(error.what()));
}

}  // namespace

bool names_timm_model(const fs::path& name) {
  std::error_code ignored;
  return name.native().starts_with(hub_prefix) ||
         (fs::exists(name / config_file, ignored) && !fs::exists(name / run_file::model, ignored));
}

Model load_timm_model(const fs::path& name, const ProgressCallback& on_download) {
  return in_file(name, [&] {
    std::optional<HubRepository> hub;
    if (name.native().starts_with(hub_prefix)) hub.emplace(name.native().substr(hub_prefix.size()));
    const auto check_config = [](std::string_view bytes) {
      if (!json::accept(bytes)) reject("it isn't JSON");
    };
    constexpr std::size_t longest_config = 16 << 20;
    // The weights are fetched only once it is known that they can be used.
    const fs::path config = hub ? hub->file(config_file, check_config, {}) : name / config_file;
    Model model = described_by(read_file(config, longest_config), printable(name.native()));
    const auto weights = std::make_shared<Pretrained>(
        hub ? hub->file(weights_file, parse_safetensors, on_download) : name / weights_file,
        model.input());
    Internals::pretrained(model) = weights;
    model.recipe() = fine_tuning_recipe(weights->archive());
    return model;
  });
}

}  // namespace convolt
