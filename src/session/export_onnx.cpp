#include <nlohmann/json.hpp>

#include "convolt/onnx.hpp"
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "data/provenance.hpp"
#include "formats/file.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/onnx/export.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "session/network_state.hpp"
#include "session/weights/weights.hpp"

namespace convolt {
namespace {

bool takes_images(const Model& model) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  return model.input().size() == 3 && (!trained || is_pixel(trained->dtype));
}

std::map<std::string, std::string> metadata_of(const Model& model, const Module& module) {
  std::map<std::string, std::string> metadata;
  nlohmann::json names;
  for (const std::string& name : model.class_names()) names.push_back(as_utf8(name));
  if (!names.empty()) metadata["classes"] = names.dump();
  if (!model.task().empty()) metadata["task"] = model.task();
  if (model.task().empty() && !model.classifies()) metadata["loss"] = name_of(model.recipe().loss);
  if (const TargetScale& scale = model.target_scale(); !scale.mean.empty())
    metadata["target_scale"] = nlohmann::json{{"mean", scale.mean}, {"std", scale.std}}.dump();
  if (const auto& ignored = model.ignored()) metadata["ignore"] = std::to_string(ignored->code);
  if (const auto& runs = provenance_of(model).record.runs; !runs.empty())
    metadata["trained_on"] = write_runs(runs);
  const ImageFit fit = model.crop();
  if (fit.crop > 0) metadata["crop"] = fmt::format("{}", fit.crop);
  if (module.inputs.size() == 1 && module.inputs[0].colours != Colours::unknown &&
      takes_images(model)) {
    const Shape& input = model.input();
    nlohmann::ordered_json preprocessing{
        {"channels", input[0]}, {"height", input[1]},
        {"width", input[2]},    {"background", fit.background},
        {"crop", fit.crop},     {"interpolation", name_of(fit.interpolation)},
        {"range", {0, 1}}};
    if (fit.letterbox) preprocessing["letterbox"] = true;
    if (fit.tile) preprocessing["tile"] = true;
    metadata["preprocessing"] = preprocessing.dump();
  }
  return metadata;
}

}  // namespace

void export_onnx(Network& network, const std::filesystem::path& file, std::string_view layer) {
  Model model = network.model();
  const auto& base = Internals::base(model);
  if (std::error_code ignored; base && std::filesystem::equivalent(file, base->file(), ignored)) {
    fail(ErrorCode::invalid_argument, "can't write {}: the model is built on that file",
         printable(file.string()));
  }
  Module module = Internals::state(network).session.module();
  if (!layer.empty()) {
    module.outputs = {{"output", module.find(layer)}};
    model.set_class_count(model.class_count());  // The names are those of other values.
    model.set_task("").set_tile(false).ignored().reset();
    model.recipe().loss = Loss::cross_entropy;
  }
  const auto parameter = [&](const std::string& name) { return parameter_to_save(network, name); };
  replace_file(file, to_onnx(module, parameter, model.normalization(), metadata_of(model, module)));
}

}  // namespace convolt
