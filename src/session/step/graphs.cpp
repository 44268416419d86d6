#include "session/step/graphs.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "ops/input/batch_slice.hpp"
#include "ops/input/load_batch.hpp"
#include "ops/loss/loss.hpp"
#include "ops/loss/nce.hpp"
#include "ops/loss/rank_label.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/optim/gradients.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/autodiff.hpp"
#include "passes/fold_norms.hpp"
#include "passes/lower.hpp"
#include "passes/merge_norm_gradients.hpp"
#include "passes/prune.hpp"
#include "passes/recompute.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/update_nodes.hpp"

namespace convolt {
namespace {

void check_augmentation(const std::string& key, int shift, const Blueprint& blueprint) {
  const Shape& input = blueprint.input;
  if (input.size() != 3) {
    yaml::fail_at(blueprint.places[key],
                  "'{}' needs images, channels x height x width, but the input is {}", key,
                  to_string(input));
  }
  if (shift >= std::min(input[1], input[2])) {
    yaml::fail_at(blueprint.places[key + ".shift"],
                  "'{}.shift' is {}; expected less than both sides of the input {}", key, shift,
                  to_string(input));
  }
}

void check_class_weights(const Blueprint& blueprint, int64_t classes) {
  const std::vector<double>& weights = blueprint.recipe.class_weights;
  if (std::ssize(weights) != classes) {
    yaml::fail_at(blueprint.places["train.class_weights"],
                  "'train.class_weights' has {} values; expected one for each of the {} outputs",
                  weights.size(), classes);
  }
}

/// Targets that are maps have to move with their images, but stay whole under a cutout.
Augmentation for_targets(Augmentation augment, const Shape& output, const Blueprint& blueprint) {
  const Shape& input = blueprint.input;
  if (element_count(output) == output[0]) return {};
  if (augment.resized_crop) {
    yaml::fail_at(blueprint.places["train.augment.resized_crop"],
                  "'resized_crop' can't crop targets that are maps; leave it out");
  }
  if ((augment.flip || augment.shift > 0) && without_batch(output) != without_batch(input)) {
    yaml::fail_at(
        blueprint.places["train.augment"],
        "'flip' and 'shift' move targets that are maps with their images, so both need the same "
        "height and width, but the input is {} and the output {}",
        to_string(input), to_string(output));
  }
  augment.cutout = 0;
  return augment;
}

TensorType for_host(const TensorType& type) {
  return {DType::f32, type.shape, Layout::channels_first};
}

/// Puts a graph together from its parts, in the order of these members.
class Assembler {
 public:
  Assembler(const Blueprint& blueprint, bool training)
      : blueprint_(blueprint), training_(training) {}

  void load(const TensorType& examples, Augmentation augment, std::optional<int64_t> gather = {},
            bool window = false) {
    const bool augments = augment.flip || augment.shift > 0 || augment.cutout > 0;
    if (augments) check_augmentation("train.augment", augment.shift, blueprint_);
    augment_ = augment;
    window_ = window;
    Node node = load_node(examples, LoadSettings::of(augment), gather.value_or(examples.shape[0]));
    if (augments) node.set_input(LoadBatch::state, state_of(graph_));
    const TensorType indices{DType::i32, {examples.shape[0]}};
    if (gather) order_ = graph_.bound(binding::order, indices);
    follow_order(node);
    if (!blueprint_.takes_targets()) {
      labels_ = graph_.bound(binding::labels, indices);
      if (gather) {
        node.set_input(LoadBatch::labels, labels_);
        labels_ = graph_.add_value({DType::i32, {*gather}});
        node.set_output(LoadBatch::batch_labels, labels_);
      }
    }
    graph_.nodes.push_back(node);
  }

  void load_views(const TensorType& examples, const TestAugmentation& augment) {
    const int64_t views = std::ssize(view_weights(augment));
    if (views > 1) check_augmentation("train.test_augment", augment.shift, blueprint_);
    graph_.nodes.push_back(
        load_node(examples, LoadSettings::of(augment), examples.shape[0] * views));
  }

  /// Adds what the layer with this index needs, and returns its value.
  ValueId forward(int layer) {
    lowered_ = lower(graph_, blueprint_.layers, input_, training_, blueprint_.dtype);
    prune(graph_, {value_of(layer)});
    return value_of(layer);
  }

  ValueId value_of(int layer) const {
    return layer == Layer::model_input ? input_ : lowered_.outputs[layer];
  }

  void expose(ValueId value, const char* name, Segment segment) {
    add(convert_op, {}, {value}, {graph_.bound(name, for_host(graph_.type(value)))}, segment);
  }

  void tally(ValueId logits) {
    const int64_t batch = graph_.type(logits).shape[0];
    add(rank_label_op, {}, {logits, graph_.bound(binding::labels, {DType::i32, {batch}})},
        {graph_.bound(binding::output, {DType::f32, {batch, RankLabel::columns}})},
        Segment::forward);
  }

  ValueId temporary_like(ValueId value) { return graph_.add_value(graph_.type(value)); }

  void loss(ValueId logits, ValueId dlogits) {
    const Recipe& recipe = blueprint_.recipe;
    const TensorType type = graph_.type(logits);
    losses_ = graph_.bound(binding::losses, {DType::f32, {type.shape[0]}});
    ValueId weights = no_value;
    if (!recipe.class_weights.empty() && !blueprint_.takes_targets() &&
        blueprint_.nce() == nullptr) {
      check_class_weights(blueprint_, type.shape[1]);
      weights = graph_.bound(binding::class_weights, {DType::f32, {type.shape[1]}});
    }
    if (recipe.accumulate > 1) weigh_batch(type.shape[0], weights);
    if (const Layer* head = blueprint_.nce()) {
      const int index = static_cast<int>(blueprint_.layers.size()) - 1;
      std::vector<std::string> trained;
      for (const ParameterPlan& plan : plan_parameters(blueprint_)) {
        if (plan.rule) trained.push_back(plan.def.name);
      }
      head_gradients_ =
          add_nce_loss(graph_, *head, index, logits, labels_, losses_, dlogits, trained);
      return;
    }
    if (blueprint_.takes_targets()) {
      return add(recipe.loss == Loss::bce ? bce_op : mse_op, {},
                 {logits, load_targets(type), state_of(graph_)}, {losses_, dlogits}, Segment::loss);
    }
    add(cross_entropy_op, LabelSmoothing{recipe.label_smoothing},
        {logits, labels_, state_of(graph_), weights}, {losses_, dlogits}, Segment::loss);
  }

  /// Takes the caller's gradient of `output` back to the logits, through a softmax or a sigmoid
  /// between them.
  void seed(ValueId output, ValueId logits, ValueId dlogits) {
    const ValueId given = graph_.bound(binding::output_gradient, for_host(graph_.type(output)));
    const ValueId doutput = output == logits ? dlogits : temporary_like(output);
    add(convert_op, {}, {given}, {doutput}, Segment::seed);
    if (output == logits) return;
    const auto last = std::find_if(graph_.nodes.begin(), graph_.nodes.end(),
                                   [&](const Node& node) { return node.output() == output; });
    add(last->op == &softmax_op ? softmax_grad_op : activation_grad_op, last->attrs,
        {doutput, output}, {dlogits}, Segment::seed);
  }

  void fuse() { convolt::fuse(graph_, blueprint_.fusions, training_); }

  void backward(ValueId logits, ValueId dlogits, bool to_input) {
    if (fuses(Fusion::conv_norm)) fold_norms(graph_);
    std::vector<ValueId> sources;
    for (const ParameterPlan& plan : plan_parameters(blueprint_)) {
      if (plan.rule) sources.push_back(graph_.bound(plan.def.name, plan.def.type));
    }
    if (to_input) sources.push_back(input_);
    std::vector<ValueId> gradients = differentiate(graph_, logits, dlogits, sources);
    if (!to_input) return;

    const ValueId dinput = gradients.back();
    gradients.pop_back();
    gradients.insert(gradients.end(), head_gradients_.begin(), head_gradients_.end());
    const std::vector<bool> needed = needed_for(graph_, gradients);
    for (std::size_t i = 0; i < needed.size(); ++i) {
      Segment& segment = graph_.nodes[i].segment;
      if (segment == Segment::backward && !needed[i]) segment = Segment::input_gradient;
    }
    if (dinput != no_value) expose(dinput, binding::input_gradient, Segment::input_gradient);
    sort_by_segment(graph_);
  }

  void finish_backward() {
    fuse();
    if (fuses(Fusion::norm_conv_grad)) merge_norm_gradients(graph_);
    if (blueprint_.recipe.recompute) recompute(graph_);
  }

  void update(const ParameterLayout& parameters, bool counts_losses = true) {
    add_update(graph_, blueprint_, parameters, counts_losses ? losses_ : no_value);
  }

  Graph take() { return std::move(graph_); }

 private:
  bool fuses(Fusion rule) const { return std::ranges::count(blueprint_.fusions, rule) > 0; }

  void add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
           Segment segment) {
    graph_.nodes.push_back({&op, std::move(attrs), std::move(inputs), std::move(outputs), segment});
  }

  void weigh_batch(int64_t examples, ValueId class_weights) {
    const std::vector<double>& weights = blueprint_.recipe.class_weights;
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    const bool weighs = class_weights != no_value;
    const double usual = weighs && total > 0 ? total / static_cast<double>(weights.size()) : 1;
    add(weigh_batch_op, {BatchWeight{examples, blueprint_.recipe.batch * usual}, BatchSlice{}},
        {state_of(graph_), weighs ? labels_ : no_value, class_weights}, {state_of(graph_)},
        Segment::loss);
  }

  Node load_node(const TensorType& examples, const LoadSettings& settings, int64_t batch) {
    input_ = graph_.add_value(blueprint_.input_type(batch));
    count_ = examples.shape[0];
    Node node{blueprint_.index_count() ? &load_indices_op : &load_batch_op,
              {settings, BatchSlice{}},
              {graph_.bound(binding::examples, examples)},
              {input_}};
    if (is_pixel(examples.dtype)) {
      node.set_input(LoadBatch::normalization,
                     graph_.bound(binding::normalization, {DType::f32, {2, examples.shape[1]}}));
    }
    return node;
  }

  void follow_order(Node& load) {
    if (order_ == no_value) return;
    load.set_input(LoadBatch::state, state_of(graph_));
    load.set_input(LoadBatch::order, order_);
    auto settings = load.attrs.get<LoadSettings>();
    settings.window = window_;
    load.attrs.set(settings);
  }

  /// The batch's targets, laid out as the outputs are.
  ValueId load_targets(const TensorType& outputs) {
    const Shape shape = without_batch(outputs.shape);
    const Augmentation augment = for_targets(augment_, shape, blueprint_);
    const TensorType all = for_host(outputs.with(with_batch(count_, shape)));
    const ValueId targets = graph_.add_value(outputs.with(DType::f32));
    add(load_batch_op, {LoadSettings::of(augment), BatchSlice{}},
        {graph_.bound(binding::labels, all)}, {targets}, Segment::loss);
    Node& node = graph_.nodes.back();
    if (augment.flip || augment.shift > 0) node.set_input(LoadBatch::state, state_of(graph_));
    follow_order(node);
    return targets;
  }

  const Blueprint& blueprint_;
  bool training_;
  Graph graph_;
  Lowered lowered_;
  Augmentation augment_;
  bool window_ = false;
  int64_t count_ = 0;  ///< Of the examples that batches come from.
  ValueId input_ = no_value;
  ValueId order_ = no_value;
  ValueId labels_ = no_value;
  ValueId losses_ = no_value;
  std::vector<ValueId> head_gradients_;  ///< Those that come from the loss of `nce`.
};

/// The layer whose values the loss of training reads.
int loss_layer(const Blueprint& blueprint) {
  return blueprint.nce() != nullptr ? blueprint.nce()->inputs[0] : blueprint.logits_layer();
}

}  // namespace

Graph inference_graph(const Blueprint& blueprint, const TensorType& examples, int layer,
                      const TestAugmentation& views) {
  Assembler parts(blueprint, false);
  parts.load_views(examples, views);
  parts.expose(parts.forward(layer), binding::output, Segment::forward);
  parts.fuse();
  return parts.take();
}

Graph tally_graph(const Blueprint& blueprint, const TensorType& examples) {
  Assembler parts(blueprint, false);
  parts.load_views(examples, {});
  parts.tally(parts.forward(blueprint.logits_layer()));
  parts.fuse();
  return parts.take();
}

Graph step_graph(const Blueprint& blueprint, const ParameterLayout& parameters,
                 const TensorType& examples, std::optional<int64_t> gather, bool window) {
  if (!blueprint.takes_targets()) blueprint.classes();
  Assembler parts(blueprint, true);
  parts.load(examples, blueprint.recipe.augment, gather, window);
  const ValueId logits = parts.forward(loss_layer(blueprint));
  const ValueId dlogits = parts.temporary_like(logits);
  parts.loss(logits, dlogits);
  parts.fuse();
  parts.backward(logits, dlogits, false);
  parts.finish_backward();
  parts.update(parameters);
  return parts.take();
}

Graph manual_graph(const Blueprint& blueprint, const TensorType& examples) {
  const Blueprint::Traced traced = blueprint.trace();
  Assembler parts(blueprint, true);
  parts.load(examples, {});
  const ValueId output = parts.forward(static_cast<int>(blueprint.layers.size()) - 1);
  const ValueId logits = parts.value_of(loss_layer(blueprint));
  const ValueId dlogits = parts.temporary_like(logits);
  parts.expose(output, binding::output, Segment::forward);
  if (blueprint.takes_targets() ||
      traced.graph.type(traced.outputs.back()).extents().positions == 1) {
    parts.loss(logits, dlogits);
  }
  if (blueprint.nce() == nullptr) parts.seed(output, logits, dlogits);
  parts.fuse();
  parts.backward(logits, dlogits, true);
  parts.finish_backward();
  if (std::ranges::any_of(blueprint.layers, has_tables)) {
    parts.update(parameter_layout(blueprint), false);
  }
  return parts.take();
}

Graph update_graph(const Blueprint& blueprint, const ParameterLayout& parameters) {
  Assembler parts(blueprint, true);
  parts.update(parameters);
  return parts.take();
}

}  // namespace convolt
