#include "frontends/onnx/import/import.hpp"

#include "formats/text_encoding.hpp"
#include "frontends/onnx/import/batch_axes.hpp"
#include "frontends/onnx/import/input_shapes.hpp"
#include "frontends/onnx/import/limits.hpp"
#include "frontends/onnx/import/translate.hpp"
#include "passes/settle_module.hpp"

namespace convolt::onnx {
namespace {

int64_t count_stored_values(const GraphProto& graph) {
  int64_t count = 0;
  for (const TensorProto& tensor : graph.initializers) count += tensor.values.size();
  for (const NodeProto& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<TensorProto>(&attribute)) count += tensor->values.size();
    }
  }
  return count;
}

Placement placement_of(const ArrayForm& form, int rank) {
  if (!form.has_batch) return {{{}, range(0, rank)}};
  return form.channels_last ? Placement{{{0}, {3}, {1}, {2}}} : Placement::plain(rank);
}

/// The graph, translated for inputs of given shapes.
class Attempt {
 public:
  /// With `has_batch`, their first axes have size 1.
  Attempt(const ModelProto& model, const std::vector<GivenInput>& inputs, bool has_batch,
          const std::string& origin, const BatchTrial* trial = nullptr)
      : graph_(model.graph),
        has_batch_(has_batch),
        channels_last_(inputs[0].channels_last),
        translation_{{origin, limits::folded_values +
                                  limits::folded_for_each_stored * count_stored_values(graph_)},
                     Scope(graph_),
                     model.opset,
                     has_batch,
                     trial} {
    for (const GivenInput& input : inputs) add_input(input);
    for (const ValueInfo& output : graph_.outputs) assembler().reserve(output.name);
    outputs_ = translate(translation_, graph_);
  }

  /// For inputs that hold `count` examples. Empty unless those stay apart, and each output has them
  /// along its first axis.
  std::optional<BatchTrial> as_trial(int64_t count) {
    const BatchAxes axes(assembler().builder().module(), count);
    for (const Operand& y : outputs_) {
      const std::optional<Batched> batched = axes.find(y);
      if (!batched || batched->axis != 0 || y.shape[0] != count) return {};
    }
    BatchTrial trial{.idle = translation_.idle};
    for (const auto& [name, x] : translation_.scope.operands()) {
      if (x.is_constant()) trial.constants[name] = x;
      if (const std::optional<Batched> batched = axes.find(x)) trial.computed[name] = *batched;
    }
    return trial;
  }

  Imported finish() {
    std::vector<Port> outputs;
    for (const ValueInfo& info : graph_.outputs) {
      if (std::ranges::count(outputs, info.name, &Port::name) > 0) continue;
      outputs.push_back(output_port(info.name));
    }
    std::map<std::string, int64_t> sizes;
    for (const TensorProto& tensor : graph_.initializers) sizes[tensor.name] = tensor.values.size();
    const std::optional<std::string> untied = assembler().untied_initializer(sizes);
    Module module = assembler().builder().take();
    if (untied) {
      module.why_untrainable = fmt::format(
          "several nodes read the initializer '{}' in different orders, and training can't keep "
          "such "
          "weights tied; to train them apart, give each node a copy",
          printable(*untied));
    }
    module.inputs = inputs_;
    module.outputs = outputs;
    for (const auto& [name, x] : translation_.scope.operands()) {
      if (!x.is_constant()) module.names[name] = x.value;
    }
    for (const Port& port : outputs) module.names[port.name] = port.value;
    settle_module(module);
    return {std::move(module), translation_.training_node};
  }

 private:
  Assembler& assembler() { return translation_.assembler; }

  void add_input(const GivenInput& input) {
    const auto& [name, shape, channels_last] = input;
    const ArrayForm form{has_batch_ ? without_batch(shape) : shape, has_batch_,
                         has_batch_ && channels_last};
    const Placement placement = placement_of(form, static_cast<int>(shape.size()));
    const ValueId value =
        assembler().builder().add_input(name, without_batch(placement.shape_of(shape)));
    inputs_.push_back({.name = name, .value = value, .form = form});
    assembler().reserve(name);
    Operand x = Operand::computed(value, shape, placement, Kind::floating);
    if (!has_batch_) x.natural = Placement::in_order(x.order);
    translation_.scope.define(name, x);
  }

  Port output_port(const std::string& name) try {
    const Operand& y = *translation_.scope.find(name);
    const bool has_batch = has_batch_ && y.rank() > 0 && y.shape[0] == 1;
    const ArrayForm form{has_batch ? without_batch(y.shape) : y.shape, has_batch,
                         has_batch && y.rank() == 4 && channels_last_,
                         y.kind == Kind::floating  ? DType::f32
                         : y.kind == Kind::integer ? DType::i64
                                                   : DType::u8};
    const Placement placement = placement_of(form, y.rank());
    const Shape shape = placement.shape_of(y.shape);
    // Scores stay where they are, so that a loss can see the softmax that makes them.
    const bool is_in_place = !y.is_constant() && y.order.size() <= 1 && shape[1] == y.size() &&
                             assembler().type(y.value).shape[1] == y.size();
    assembler().begin_layer(name, "output");
    return {.name = name,
            .value = is_in_place ? y.value : assembler().place(y, placement),
            .form = form};
  } catch (const Error& error) {
    fail_in(fmt::format("the output '{}'", printable(name)), error);
  }

  const GraphProto& graph_;
  bool has_batch_;
  bool channels_last_;  ///< The outputs follow the first input.
  Translation translation_;
  std::vector<Port> inputs_;
  OperandList outputs_;
};

std::vector<GivenInput> with_batch_of(std::vector<GivenInput> inputs, int64_t count) {
  for (GivenInput& input : inputs) input.shape[0] = count;
  return inputs;
}

/// The graph for one example. Empty unless that gets what each of the `count` examples of `whole`
/// does.
std::optional<Imported> by_example(const ModelProto& model, const std::vector<GivenInput>& inputs,
                                   Attempt& whole, int64_t count, const std::string& origin) try {
  const std::optional<BatchTrial> trial = whole.as_trial(count);
  if (!trial) return {};
  return Attempt(model, with_batch_of(inputs, 1), true, origin, &*trial).finish();
} catch (const Error&) {
  return {};
}

/// The same for an open batch. It is tried with that of the arrays, if there are any, and with
/// another: 7, or 2 if that passes a limit.
std::optional<Imported> by_example(const ModelProto& model, const std::vector<GivenInput>& inputs,
                                   const InputSizes& sizes, const std::string& origin) {
  Ints counts{7};
  if (const auto array = sizes.arrays.find(inputs[0].name);
      array != sizes.arrays.end() && !array->second.empty() && array->second[0] > 1) {
    counts.push_back(array->second[0]);
  }
  std::optional<Imported> result;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    try {
      Attempt whole(model, with_batch_of(inputs, counts[i]), false, origin);
      result = by_example(model, inputs, whole, counts[i], origin);
      if (!result) return {};
    } catch (const PastLimit&) {
      if (counts[i] == 2) throw;
      if (!result) counts.push_back(2);
    } catch (const Error&) {
      continue;  // The graph doesn't take so many examples.
    }
  }
  return result ? std::move(result)
                : Attempt(model, with_batch_of(inputs, 1), true, origin).finish();
}

}  // namespace

Imported import_graph(const ModelProto& model, const InputSizes& sizes, const std::string& origin) {
  if (model.opset > limits::newest_opset) {
    refuse("it uses operator set {}, but this version of Convolt knows only those up to {}",
           model.opset, limits::newest_opset);
  }
  if (model.graph.outputs.size() > limits::ports) refuse("it has over {} outputs", limits::ports);
  const std::vector<GivenInput> inputs = given_inputs(model.graph, sizes);
  const std::optional<int64_t> batch = common_batch(inputs);
  if (batch == 1) return Attempt(model, with_batch_of(inputs, 1), true, origin).finish();
  std::optional<Imported> result;
  if (batch == ValueInfo::open) result = by_example(model, inputs, sizes, origin);
  if (result) return std::move(*result);

  Attempt whole(model, whole_arrays(inputs, sizes), false, origin);
  if (batch && *batch > 1) result = by_example(model, inputs, whole, *batch, origin);
  return result ? std::move(*result) : whole.finish();
}

}  // namespace convolt::onnx
