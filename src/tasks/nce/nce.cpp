#include "tasks/nce/nce.hpp"

#include <algorithm>
#include <cmath>
#include "core/fail.hpp"
#include "ops/input/batch_slice.hpp"
#include "ops/loss/nce.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/table.hpp"
#include "ops/nn/weighted.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/nce/alias_table.hpp"
#include "tasks/nce/layer.hpp"

namespace convolt {
namespace {

// The bindings of the noise's alias table.
constexpr const char* noise_keep = ":noise_keep";
constexpr const char* noise_alias = ":noise_alias";
constexpr const char* noise_log_share = ":noise_log_share";

/// It is scored as any classifier is, from all of its logits.
class NceObjective final : public CrossEntropyObjective {
 public:
  NceObjective(const Model& model, const std::shared_ptr<const Module>& module,
               const ModuleLayer& layer)
      : CrossEntropyObjective(model, module), layer_(layer), noise_(layer.name + ".noise") {}

  ValueIds loss_values() const override { return layer_.inputs; }
  ValueIds scored_values() const override { return layer_.outputs; }
  bool allows_other_losses() const override { return false; }
  ValueIds add_loss(const LossGraph& step) const override;
  NamedTensors constants(const Parameters& parameters) const override;
  bool has_constants_from(std::string_view parameter) const override { return parameter == noise_; }
  NamedTensors initial_values(const Examples& examples,
                              const Parameters& parameters) const override;

 private:
  const ModuleLayer& layer_;
  std::string noise_;  ///< The parameter with a count for each class, by which noise is drawn.
};

ValueIds NceObjective::add_loss(const LossGraph& step) const {
  Graph& graph = step.graph;
  const auto [draws, shared, z, site] = layer_.attrs.get<NceSettings>();
  const ValueId x = step.values[0];
  const ValueId dx = step.gradients[0];
  const ValueId losses = step.losses;
  const ValueId labels = step.batch.labels(binding::labels);
  const TensorType type = graph.type(x);
  const int64_t batch = type.shape[0];
  const int64_t classes = module().shape(layer_.outputs[0])[0];
  const int64_t per_row = shared ? 1 : 1 + draws;
  const TensorType list{DType::f32, {batch * per_row + (shared ? draws : 0)}};
  if (list.size() >= int64_t{1} << 30) {
    fail(ErrorCode::invalid_model, "{}: a batch would have {} samples; expected fewer than 2^30",
         layer_.origin, list.size());
  }

  Segment segment = Segment::loss;
  const auto add = [&](const OpDef& op, Attrs attrs, ValueIds inputs, ValueIds outputs) {
    graph.nodes.push_back(
        {&op, std::move(attrs), std::move(inputs), std::move(outputs), segment, layer_.name});
  };
  const auto result_of = [&](const OpDef& op, ValueIds inputs, TensorType output) {
    const ValueId result = graph.add_value(std::move(output));
    add(op, {}, std::move(inputs), {result});
    return result;
  };
  const TensorType by_class{DType::f32, {classes}};
  const ValueId weight =
      graph.bound(layer_.name + ".weight", {DType::f32, {classes, type.shape[1]}});
  const ValueId bias = graph.bound(layer_.name + ".bias", by_class);
  const ValueId state = state_of(graph);

  const ValueId samples = graph.add_value(list.with(DType::i32));
  const ValueId expected = graph.add_value(list);
  const ValueId noise = shared ? graph.add_value({DType::i32, {draws}}) : no_value;
  add(draw_noise_op,
      {NoiseSettings{site, per_row, std::log(z * static_cast<double>(draws))}, BatchSlice{}},
      {labels, state, graph.bound(noise_keep, by_class),
       graph.bound(noise_alias, by_class.with(DType::i32)), graph.bound(noise_log_share, by_class)},
      {samples, expected, noise});
  const ValueId biases = result_of(take_rows_op, {samples, bias}, list);

  const TensorType noise_rows = type.with(Shape{draws, type.shape[1]});
  ValueId noise_losses = no_value;
  ValueId noise_dx = no_value;
  ValueId dproducts = no_value;
  if (shared) {
    const ValueId rows = result_of(take_rows_op, {noise, weight}, noise_rows);
    const ValueId products = result_of(linear_op, {x, rows}, type.with(Shape{batch, draws}));
    noise_losses = graph.add_value(graph.type(losses));
    dproducts = graph.add_value(graph.type(products));
    add(contrast_shared_op, {}, {products, biases, expected, state}, {noise_losses, dproducts});
    noise_dx = result_of(linear_data_grad_op, {dproducts, rows}, type);
  }
  const ValueId slopes = graph.add_value({DType::f32, {batch * per_row}});
  add(contrast_own_op, PerRow{per_row},
      {x, biases, expected, state, samples, noise_losses, noise_dx, weight}, {losses, dx, slopes});

  const auto is_trained = [&](ValueId table) {
    return step.trained.contains(graph.values[table].binding);
  };
  if (!is_trained(weight) && !is_trained(bias)) return {};
  segment = Segment::backward;
  RowGradients gradients(graph, layer_.name, samples, {shared ? draws : 0, true});
  ValueIds sums;
  if (is_trained(bias)) {
    const ValueId plain =
        shared ? result_of(per_channel_sum_op, {dproducts}, type.with(Shape{draws})) : no_value;
    sums.push_back(gradients.add(bias, plain, slopes));
  }
  if (is_trained(weight)) {
    const ValueId plain =
        shared ? result_of(linear_weight_grad_op, {dproducts, x}, noise_rows) : no_value;
    sums.push_back(gradients.add(weight, plain, slopes, x, per_row));
  }
  return sums;
}

NamedTensors NceObjective::constants(const Parameters& parameters) const {
  const Tensor counts = parameters(noise_).to(DType::f32);
  const std::span<const float> values = counts.values();
  const auto wrong =
      std::ranges::find_if_not(values, [](float x) { return x > 0 && x < INFINITY; });
  if (wrong != values.end()) {
    fail(ErrorCode::invalid_argument,
         "'{}' has the count {} for class {}; expected more than 0, since a class that is never "
         "drawn is never learned",
         noise_, *wrong, wrong - values.begin());
  }
  const AliasTable table = AliasTable::of(values);
  return {{noise_keep, Tensor::from(table.keep, counts.shape())},
          {noise_alias, Tensor::from(table.alias, counts.shape())},
          {noise_log_share, Tensor::from(table.log_share, counts.shape())}};
}

/// Leaves alone counts that have been given. One more for each class keeps all of them possible.
NamedTensors NceObjective::initial_values(const Examples& examples,
                                          const Parameters& parameters) const {
  const Tensor given = parameters(noise_);
  if (std::ranges::count(given.values(), 1) != given.size()) return {};
  std::vector<int64_t> counts(given.size(), 1);
  for (const int label : examples.labels) ++counts.at(label);
  return {{noise_, Tensor::from(counts, given.shape())}};
}

}  // namespace

std::shared_ptr<const Objective> nce_objective(const Model& model,
                                               const std::shared_ptr<const Module>& module) {
  const auto layer = std::ranges::find_if(
      module->layers, [](const ModuleLayer& each) { return each.attrs.has<NceSettings>(); });
  if (layer == module->layers.end()) return nullptr;
  if (layer + 1 != module->layers.end() || module->output_values() != layer->outputs ||
      module->inputs.size() > 1) {
    fail(ErrorCode::invalid_model,
         "{} is also the loss, so it has to be the last, in a model with one input and one output",
         layer->describe());
  }
  const Recipe& recipe = model.recipe();
  if (recipe.loss != Loss::cross_entropy || recipe.label_smoothing != 0 ||
      !recipe.class_weights.empty() || recipe.balance_classes ||
      WarpSettings::of(recipe.augment).mixes()) {
    fail(ErrorCode::invalid_model,
         "{} has a loss of its own; leave out 'loss', 'label_smoothing' and 'class_weights', "
         "and mix no examples",
         layer->describe());
  }
  return std::make_shared<NceObjective>(model, module, *layer);
}

}  // namespace convolt
