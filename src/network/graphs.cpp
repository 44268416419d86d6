#include "network/graphs.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/load_batch.hpp"
#include "ops/loss.hpp"
#include "ops/rearrange.hpp"
#include "ops/sgd.hpp"
#include "ops/softmax.hpp"
#include "ops/step.hpp"
#include "passes/autodiff.hpp"
#include "passes/lower.hpp"
#include "passes/prune.hpp"
#include "passes/recompute.hpp"

namespace convolt {
namespace {

void check_augmentation(const Augmentation& augment, const Shape& input) {
  if (input.size() != 3) {
    fail(ErrorCode::invalid_model,
         "'augment' needs images, channels x height x width, but the input is {}",
         to_string(input));
  }
  if (augment.shift >= std::min(input[1], input[2])) {
    fail(ErrorCode::invalid_model, "'shift' is {}; expected less than both sides of the input {}",
         augment.shift, to_string(input));
  }
}

TensorType for_host(const TensorType& type) {
  return {DType::f32, type.shape, Layout::channels_first};
}

/// Puts a graph together from its parts, in the order of these members.
class Assembler {
 public:
  Assembler(const Blueprint& blueprint, bool training)
      : blueprint_(blueprint), training_(training) {}

  void load(const TensorType& examples, const Augmentation& augment,
            std::optional<int64_t> gather = {}) {
    const int64_t batch = gather.value_or(examples.shape[0]);
    const bool augments = augment.flip || augment.shift > 0 || augment.cutout > 0;
    if (augments) check_augmentation(augment, blueprint_.input);
    input_ = graph_.add_value({blueprint_.dtype, with_batch(batch, blueprint_.input)});
    labels_ = graph_.add_value({DType::i32, {batch}}, gather ? "" : binding::labels);

    Node node{
        &load_batch_op, attrs_of(augment), {graph_.bound(binding::examples, examples)}, {input_}};
    if (examples.dtype == DType::u8) {
      node.set_input(LoadBatch::normalization,
                     graph_.bound(binding::normalization, {DType::f32, {2, examples.shape[1]}}));
    }
    if (augments || gather) node.set_input(LoadBatch::state, state_of(graph_));
    if (gather) {
      const TensorType indices{DType::i32, {examples.shape[0]}};
      node.set_input(LoadBatch::order, graph_.bound(binding::order, indices));
      node.set_input(LoadBatch::labels, graph_.bound(binding::labels, indices));
      node.set_output(LoadBatch::batch_labels, labels_);
    }
    graph_.nodes.push_back(node);
  }

  /// Adds what the layer with this index needs, and returns its value.
  ValueId forward(int layer) {
    lowered_ = lower(graph_, blueprint_.layers, input_, training_);
    prune(graph_, {value_of(layer)});
    return value_of(layer);
  }

  ValueId value_of(int layer) const {
    return layer == Layer::model_input ? input_ : lowered_.outputs[layer];
  }

  void expose(ValueId value, const char* name, Segment segment) {
    add(convert_op, {}, {value}, {graph_.bound(name, for_host(graph_.type(value)))}, segment);
  }

  ValueId temporary_like(ValueId value) { return graph_.add_value(graph_.type(value)); }

  void loss(ValueId logits, ValueId dlogits) {
    losses_ = graph_.bound(binding::losses, {DType::f32, graph_.type(labels_).shape});
    add(cross_entropy_op, {{"label_smoothing", blueprint_.recipe.label_smoothing}},
        {logits, labels_, state_of(graph_)}, {losses_, dlogits}, Segment::loss);
  }

  /// Takes the caller's gradient of `output` back to the logits, through a softmax between them.
  void seed(ValueId output, ValueId logits, ValueId dlogits) {
    const ValueId given = graph_.bound(binding::output_gradient, for_host(graph_.type(output)));
    const ValueId doutput = output == logits ? dlogits : temporary_like(output);
    add(convert_op, {}, {given}, {doutput}, Segment::seed);
    if (output == logits) return;
    const auto softmax = std::find_if(graph_.nodes.begin(), graph_.nodes.end(),
                                      [&](const Node& node) { return node.output() == output; });
    add(softmax_grad_op, softmax->attrs, {doutput, output}, {dlogits}, Segment::seed);
  }

  void fuse() { convolt::fuse(graph_, blueprint_.fusions, training_); }

  void backward(ValueId logits, ValueId dlogits, bool to_input) {
    std::vector<ValueId> sources;
    for (const ParameterDef& def : lowered_.parameters) {
      if (def.trainable) sources.push_back(graph_.bound(def.name, def.type));
    }
    if (to_input) sources.push_back(input_);
    std::vector<ValueId> gradients = differentiate(graph_, logits, dlogits, sources);
    if (!to_input) return;

    const ValueId dinput = gradients.back();
    gradients.pop_back();
    const std::vector<bool> needed = needed_for(graph_, gradients);
    for (std::size_t i = 0; i < needed.size(); ++i) {
      Segment& segment = graph_.nodes[i].segment;
      if (segment == Segment::backward && !needed[i]) segment = Segment::input_gradient;
    }
    expose(dinput, binding::input_gradient, Segment::input_gradient);
    sort_by_segment(graph_);
  }

  void finish_backward() {
    fuse();
    if (blueprint_.recipe.recompute) recompute(graph_);
  }

  void update(const ParameterLayout& parameters) {
    const ValueId state = state_of(graph_);
    const std::optional<LossScaling> scaling = blueprint_.loss_scaling();
    for (const Bank& bank : parameters.banks) {
      if (!scaling) break;
      const ValueId checked = flat(bank.trainable ? bank.gradient() : bank.pending(), bank, true);
      add(find_overflow_op, {}, {checked, state}, {state}, Segment::update);
    }
    for (const Bank& bank : parameters.banks) update(bank, state);
    const LossScaling fixed{.growth = 1, .backoff = 1};
    add(finish_step_op, attrs_of(scaling.value_or(fixed)), {losses_, state}, {state},
        Segment::update);
  }

  Graph take() { return std::move(graph_); }

 private:
  void add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
           Segment segment) {
    graph_.nodes.push_back({&op, std::move(attrs), std::move(inputs), std::move(outputs), segment});
  }

  ValueId flat(const std::string& name, const Bank& bank, bool working_type = false) {
    return graph_.bound(name, {working_type ? bank.dtype : DType::f32, {bank.size}});
  }

  void update(const Bank& bank, ValueId state) {
    const ValueId weights = flat(bank.weights(), bank);
    if (!bank.trainable) {
      const ValueId pending = flat(bank.pending(), bank);
      add(commit_statistics_op, {}, {state, weights, pending}, {weights, pending}, Segment::update);
      return;
    }
    const Recipe& recipe = blueprint_.recipe;
    const ValueId velocity = recipe.momentum != 0 ? flat(bank.velocity(), bank) : no_value;
    const ValueId working =
        bank.dtype != DType::f32 ? flat(bank.working_copy(), bank, true) : no_value;
    add(sgd_op, Sgd::attrs_of(recipe),
        {weights, velocity, flat(bank.gradient(), bank, true), state}, {weights, velocity, working},
        Segment::update);
  }

  const Blueprint& blueprint_;
  bool training_;
  Graph graph_;
  Lowered lowered_;
  ValueId input_ = no_value;
  ValueId labels_ = no_value;
  ValueId losses_ = no_value;
};

}  // namespace

Graph inference_graph(const Blueprint& blueprint, const TensorType& examples, int layer) {
  Assembler parts(blueprint, false);
  parts.load(examples, {});
  parts.expose(parts.forward(layer), binding::output, Segment::forward);
  parts.fuse();
  return parts.take();
}

Graph step_graph(const Blueprint& blueprint, const ParameterLayout& parameters,
                 const TensorType& examples, std::optional<int64_t> gather) {
  blueprint.classes();
  Assembler parts(blueprint, true);
  parts.load(examples, blueprint.recipe.augment, gather);
  const ValueId logits = parts.forward(blueprint.logits_layer());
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
  const ValueId logits = parts.value_of(blueprint.logits_layer());
  const ValueId dlogits = parts.temporary_like(logits);
  parts.expose(output, binding::output, Segment::forward);
  if (traced.graph.type(traced.outputs.back()).extents().positions == 1) {
    parts.loss(logits, dlogits);
  }
  parts.seed(output, logits, dlogits);
  parts.fuse();
  parts.backward(logits, dlogits, true);
  parts.finish_backward();
  return parts.take();
}

Graph update_graph(const Blueprint& blueprint, const ParameterLayout& parameters) {
  Assembler parts(blueprint, true);
  parts.update(parameters);
  return parts.take();
}

}  // namespace convolt
