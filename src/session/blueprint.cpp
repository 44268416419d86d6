#include "session/blueprint.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "frontends/yaml/layers.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/softmax.hpp"
#include "passes/lower.hpp"
#include "session/tables.hpp"

namespace convolt {

Blueprint Blueprint::of(const Model& model) {
  if (model.input().empty()) {
    fail(ErrorCode::invalid_model,
         "the model doesn't state its input, and there is no data to take it from; add a line "
         "such as 'input: [3, 32, 32]'");
  }
  validate(model.recipe());
  Blueprint blueprint{layers_of(model), model.input(), DType::f32, model.recipe()};
  blueprint.places = KeyPlaces(model);
  blueprint.outputs_by_name = convolt::outputs_by_name(model);
  check_tables(blueprint);
  return blueprint;
}

std::optional<LossScaling> Blueprint::loss_scaling() const {
  if (dtype == DType::f16 && !recipe.loss_scale) return LossScaling{};
  return recipe.loss_scale;
}

std::optional<int64_t> Blueprint::index_count() const {
  std::optional<int64_t> fewest;
  for (const Layer& layer : layers) {
    if (layer.def->name != "embedding") continue;
    fewest = std::min(fewest.value_or(INT64_MAX), layer.keys.integer("count"));
  }
  return fewest;
}

TensorType Blueprint::input_type(int64_t batch) const {
  const Shape shape = with_batch(batch, input);
  return index_count() ? TensorType{DType::i32, shape, Layout::channels_first}
                       : TensorType{dtype, shape};
}

Blueprint::Traced Blueprint::trace(int64_t batch, bool training) const {
  Graph graph;
  const ValueId x = graph.add_value(input_type(batch));
  Lowered lowered = lower(graph, layers, x, training, dtype);
  return {std::move(graph), std::move(lowered.outputs), std::move(lowered.parameters)};
}

int Blueprint::find_layer(std::string_view name) const {
  if (name.empty()) return static_cast<int>(layers.size()) - 1;
  if (name == "input") return Layer::model_input;
  const auto found = outputs_by_name.find(std::string(name));
  if (found != outputs_by_name.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(layers.size());
  for (const Layer& layer : layers) names.push_back(layer.name);
  fail(ErrorCode::invalid_argument, "the model has no layer '{}'; {}", name, suggest(name, names));
}

int Blueprint::logits_layer() const {
  const Traced traced = trace();
  const int last = static_cast<int>(layers.size()) - 1;
  const Node* node = traced.graph.nodes.empty() ? nullptr : &traced.graph.nodes.back();
  if (node == nullptr || node->layer != layers[last].name) return last;
  const bool softmax = node->op == &softmax_op && node->attrs.get<SoftmaxSettings>().axis == 1;
  const bool sigmoid = Activation::of(node->attrs).kind == Activation::Kind::sigmoid;
  const bool folds =
      (softmax && recipe.loss == Loss::cross_entropy) || (sigmoid && recipe.loss == Loss::bce);
  return folds ? layers[last].inputs[0] : last;
}

Shape Blueprint::output() const {
  const Traced traced = trace();
  return without_batch(traced.graph.type(traced.outputs.back()).shape);
}

int64_t Blueprint::classes() const {
  const Traced traced = trace();
  const TensorType output = traced.graph.type(traced.outputs.back());
  if (output.extents().positions != 1) {
    fail(ErrorCode::invalid_model,
         "{}: the last layer gives {}; expected one score for each class, so end with 'flatten' "
         "and 'linear', or with 'global_avg_pool'",
         layers.back().origin, to_string(without_batch(output.shape)));
  }
  return output.shape[1];
}

bool can_train_at(const Model& model, int64_t batch_size) {
  const Blueprint blueprint = Blueprint::of(model);
  blueprint.trace();  // A mistake in the model is still an error.
  try {
    blueprint.trace(batch_size, true);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace convolt
