#include "frontends/yaml/module_of.hpp"

#include <algorithm>
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "data/provenance.hpp"
#include "frontends/hub/pretrained.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/architecture.hpp"
#include "frontends/yaml/base.hpp"
#include "frontends/yaml/data_keys.hpp"
#include "frontends/yaml/key_places.hpp"
#include "frontends/yaml/recipe_keys.hpp"
#include "frontends/yaml/task_keys.hpp"
#include "ops/formula/rescale.hpp"

namespace convolt {
namespace {

bool is_read_as_indices(const std::vector<Layer>& layers, int input) {
  return std::ranges::any_of(layers, [&](const Layer& layer) {
    return layer.def->takes_indices && layer.inputs[0].layer == Source::model_input &&
           layer.inputs[0].index == input;
  });
}

void expect_one_normalization(const Model& model) {
  const auto differs = [](const std::vector<double>& values, double neutral) {
    return std::ranges::count(values, neutral) < std::ssize(values);
  };
  const Normalization& own = model.normalization();
  if (!Internals::built_in_normalization(model)) return;
  if (!differs(own.mean, 0) && !differs(own.std, 1)) return;
  KeyPlaces(model).refuse(differs(own.mean, 0) ? "data.mean" : "data.std",
                          "Convolt exported this ONNX file, which normalises its pixels itself; "
                          "leave out 'data.mean' and 'data.std'");
}

std::shared_ptr<const Module> without_pretrained_weights(const Model& model) try {
  if (model.is_imported()) {
    validate(model.recipe());
    read_normalization(KeyPlaces(model).data(), model.input());
    expect_one_normalization(model);
    const std::shared_ptr<const onnx::Imported> imported = import_base(model);
    return {imported, &imported->module};
  }
  if (model.input().empty()) {
    fail(ErrorCode::invalid_model,
         "the model doesn't state its input, and there is no data to take it from; add a line "
         "such as 'input: [3, 32, 32]'");
  }
  validate(model.recipe());
  layers_of(model);
  const Architecture& architecture = Internals::architecture(model);
  std::vector<Shape> inputs;
  for (const NamedInput& input : architecture.inputs()) inputs.push_back(input.shape);
  inputs[0] = model.input();
  const Normalization& normalization = model.normalization();
  if (inputs.size() > 1 && (!normalization.mean.empty() || !normalization.std.empty())) {
    KeyPlaces(model).refuse(
        "data",
        "'mean' and 'std' are for a lone input; a model with several takes its values as they are");
  }
  return module_of(architecture, inputs, colours_of(model));
} catch (const Error& error) {
  const Shape& input = model.input();
  if (input.size() != 3 || input[0] <= 4 || (input[2] != 1 && input[2] != 3)) throw;
  fail(error.code(), "{}. An input lists its channels first, as in [{}, {}, {}]", error.what(),
       input[2], input[0], input[1]);
}

}  // namespace

Colours colours_of(const Model& model) {
  const Normalization& normalization = model.normalization();
  if (model.is_imported() && (normalization.mean.empty() || normalization.std.empty()))
    return Colours::unknown;
  return normalization.bgr ? Colours::bgr : Colours::rgb;
}

std::shared_ptr<const Module> module_of(const Model& model) {
  check_task(model);
  std::shared_ptr<const Module> plain = without_pretrained_weights(model);
  const auto& weights = Internals::pretrained(model);
  const TargetScale& scale = model.target_scale();
  const bool rescales = !scale.mean.empty() || !scale.std.empty();
  if (!weights && !rescales) return plain;
  const auto module = std::make_shared<Module>(*plain);
  if (weights) weights->attach(*module, provenance_of(model).gets_fresh_head);
  if (!rescales) return module;
  const int64_t channels = module->shape(module->outputs[0].value)[0];
  if (module->outputs.size() > 1 || std::ssize(scale.mean) != channels ||
      std::ssize(scale.std) != channels) {
    KeyPlaces(model).refuse("data.target_mean",
                            "'target_mean' and 'target_std' each need a value for each of the {} "
                            "channels of the model's only output",
                            channels);
  }
  rescale_output(*module, scale);
  return module;
}

std::shared_ptr<const Module> module_of(const Architecture& architecture,
                                        const std::vector<Shape>& inputs, Colours colours) {
  const std::vector<Layer>& layers = architecture.layers();
  ModuleBuilder builder;
  std::vector<ValueIds> values(1);  // Of the model's inputs, and then of each layer.
  const auto value_of = [&](Source source) { return values[source.layer + 1][source.index]; };
  for (int i = 0; i < std::ssize(inputs); ++i) {
    values[0].push_back(
        builder.add_input(architecture.inputs()[i].name, inputs[i], is_read_as_indices(layers, i)));
  }
  for (const Layer& layer : layers) {
    ValueIds operands(layer.inputs.size());
    std::ranges::transform(layer.inputs, operands.begin(), value_of);
    values.push_back(builder.add_layer(layer, operands));
  }
  for (const auto& [name, source] : architecture.outputs()) {
    builder.add_output(name, value_of(source));
    builder.name(name, value_of(source));
  }
  for (const auto& [name, source] : architecture.names()) builder.name(name, value_of(source));
  const auto module = std::make_shared<Module>(builder.take());
  for (Port& input : module->inputs) input.colours = colours;
  return module;
}

}  // namespace convolt
