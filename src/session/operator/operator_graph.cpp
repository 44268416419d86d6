#include "session/operator/operator_graph.hpp"

#include <algorithm>

#include "convolt/model.hpp"
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "frontends/yaml/architecture.hpp"
#include "frontends/yaml/module_of.hpp"
#include "ir/layer.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/autodiff.hpp"
#include "passes/expand_attention.hpp"
#include "passes/lower.hpp"
#include "passes/prune.hpp"
#include "passes/regions.hpp"
#include "runtime/device_tensors.hpp"

namespace convolt {
namespace {

using Role = OperandInfo::Role;

constexpr const char* origin = "operator";

void check_inputs(const std::vector<TensorSpec>& inputs) {
  for (const TensorSpec& input : inputs) {
    if (!is_floating(input.dtype) || input.shape.size() < 2 || input.shape.size() > 5 ||
        input.size() == 0) {
      fail(ErrorCode::invalid_argument,
           "the operator's input is {}; expected f16, bf16, f32 or f64, a batch axis and 1 to 4 "
           "more, and no axis of size 0",
           to_string(input));
    }
    if (input.dtype != inputs[0].dtype || input.shape[0] != inputs[0].shape[0]) {
      fail(ErrorCode::invalid_argument,
           "the operator's inputs are {} and {}; expected one type and one batch size",
           to_string(inputs[0]), to_string(input));
    }
  }
}

/// "0.weight" -> "weight", unless another layer has one too.
std::string short_name(const ParameterDef& own, const std::vector<ParameterDef>& all) {
  const auto long_name = [](const ParameterDef& def) {
    return def.name == def.layer ? def.name + ".weight" : def.name;
  };
  const std::string ending = long_name(own).substr(own.layer.size());
  const auto count = std::ranges::count_if(all, [&](const ParameterDef& def) {
    return long_name(def).substr(def.layer.size()) == ending;
  });
  return count == 1 ? ending.substr(1) : long_name(own);
}

/// "x" -> "dx", "0.weight" -> "0.dweight".
std::string gradient_name(std::string name) { return name.insert(name.rfind('.') + 1, "d"); }

/// Puts the graph together in the order of its members. Operands get their bindings last, since the
/// passes would take them for a network's parameters.
class Assembler {
 public:
  /// The layers compute in the layout `inner`.
  Assembler(const std::vector<TensorSpec>& inputs, Layout inner) : layout_(inputs[0].layout) {
    for (const TensorSpec& spec : inputs) {
      const ValueId value = graph_.add_value(type_of(spec).with(inner));
      receive(inputs.size() == 1 ? "x" : fmt::format("x{}", inputs_.size()), Role::input, value,
              spec.layout);
      inputs_.push_back(value);
    }
  }

  void forward(const Module& module, bool training) {
    const std::size_t first = graph_.nodes.size();
    const DType dtype = graph_.type(inputs_[0]).dtype;
    const ValueIds lowered = lower(graph_, module, inputs_, {training, dtype});
    for (std::size_t i = first; i < graph_.nodes.size(); ++i) ops_.push_back(graph_.nodes[i].op);
    for (const ParameterDef& def : module.parameters) {
      const bool pending = training && !def.is_trainable();
      const ValueId value = graph_.bound(pending ? pending_binding(def.name) : def.name, {});
      graph_.values[value].binding.clear();
      receive(short_name(def, module.parameters),
              def.is_trainable() ? Role::parameter : Role::statistic, value, layout_);
    }
    y_ = deliver("y", Role::output, lowered[module.outputs[0].value], layout_, Segment::forward);
    prune(graph_, {y_});
  }

  /// Of the layers themselves.
  const std::vector<const OpDef*>& ops() const { return ops_; }

  /// Outside training, max pooling doesn't by itself keep what its gradient needs.
  void keep_winners() {
    for (Node& node : graph_.nodes) {
      if (node.op == &max_pool_op && node.output(1) == no_value)
        convolt::keep_winners(graph_, node);
    }
  }

  void fuse(const std::vector<Rewrite>& rules, bool training) {
    expand_attention(graph_, rules);
    convolt::fuse(graph_, rules, training);
  }

  void backward() {
    std::vector<ValueId> sources;
    std::vector<OperandInfo> infos;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].role != Role::input && operands_[i].role != Role::parameter) continue;
      sources.push_back(values_[i]);
      infos.push_back(operands_[i]);
    }
    const ValueId dy = graph_.add_value(graph_.type(y_));
    declare("dy", Role::output_gradient, dy, layout_);
    const std::vector<ValueId> gradients = differentiate(graph_, {y_}, {dy}, sources);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (gradients[i] == no_value) {
        fail(ErrorCode::invalid_model, "the operator's output doesn't depend on '{}'",
             infos[i].name);
      }
      deliver(gradient_name(infos[i].name), Role::gradient, gradients[i], infos[i].spec.layout,
              Segment::backward);
    }
  }

  OperatorGraph take() {
    for (std::size_t i = 0; i < operands_.size(); ++i)
      graph_.values[values_[i]].binding = operands_[i].name;
    return {std::move(graph_), std::move(operands_), std::move(values_)};
  }

 private:
  void declare(std::string name, Role role, ValueId value, Layout layout) {
    operands_.push_back({std::move(name), role, spec_of(graph_.type(value).with(layout))});
    values_.push_back(value);
  }

  /// Makes `value` an operand, or the copy of one in another layout.
  void receive(std::string name, Role role, ValueId value, Layout layout) {
    if (!graph_.type(value).lies_as(layout)) {
      const ValueId given = graph_.add_value(graph_.type(value).with(layout));
      graph_.nodes.insert(graph_.nodes.begin(), {&convert_op, {}, {given}, {value}});
      value = given;
    }
    declare(std::move(name), role, value, layout);
  }

  /// Makes `value` an operand if a kernel writes it in this layout for no other, and else a copy.
  ValueId deliver(std::string name, Role role, ValueId value, Layout layout, Segment segment) {
    const bool written = std::ranges::any_of(graph_.nodes, [&](const Node& node) {
      return !node.op->is_view() && std::ranges::count(node.outputs, value) > 0;
    });
    if (!written || std::ranges::count(values_, value) > 0 || !graph_.type(value).lies_as(layout)) {
      const ValueId copy = graph_.add_value(graph_.type(value).with(layout));
      graph_.nodes.push_back({&convert_op, {}, {value}, {copy}, segment});
      value = copy;
    }
    declare(std::move(name), role, value, layout);
    return value;
  }

  Layout layout_;
  Graph graph_;
  std::vector<OperandInfo> operands_;
  std::vector<ValueId> values_;
  std::vector<ValueId> inputs_;
  std::vector<const OpDef*> ops_;
  ValueId y_ = no_value;
};

}  // namespace

std::shared_ptr<const Module> operator_module(std::string_view text,
                                              const std::vector<TensorSpec>& specs) {
  const std::size_t inputs = specs.size();
  const LayerDef* def = LayerDefs::find(text);
  const bool joins = def != nullptr && def->joins;
  if (!joins && inputs > 1) {
    fail(ErrorCode::invalid_argument,
         "the operator '{}' got {} inputs; expected one, or just the name 'add', 'mul' or 'concat'",
         text, inputs);
  }
  if (inputs < (joins ? 2 : 1)) {
    fail(ErrorCode::invalid_argument, "the operator '{}' takes {}, but got {}", text,
         joins ? "two inputs or more" : "one input", inputs);
  }
  check_inputs(specs);
  std::vector<Shape> shapes;
  shapes.reserve(inputs);
  for (const TensorSpec& spec : specs) shapes.push_back(without_batch(spec.shape));
  if (joins) return layer_module(*def, {}, shapes);

  const Model model = Model::parse(fmt::format("layers: [{}]", text), origin);
  const Architecture& architecture = Internals::architecture(model);
  if (architecture.layers().empty())
    fail(ErrorCode::invalid_model, "the operator has no layer; expected one such as 'relu'");
  auto module = module_of(architecture, shapes);
  const auto table = std::ranges::find_if(module->parameters, &ParameterDef::is_table);
  if (table != module->parameters.end()) {
    fail(ErrorCode::invalid_model, "'{}' keeps its weights in tables, which only a network has",
         module->layer(table->layer).type);
  }
  return module;
}

std::shared_ptr<const Module> layer_module(const LayerDef& def, Keys keys,
                                           const std::vector<Shape>& inputs) {
  for (const Key& key : def.keys) {
    if (key.fallback && !keys.has(key.name)) keys.set(key.name, *key.fallback);
  }
  ModuleBuilder builder;
  ValueIds values;
  for (const Shape& shape : inputs)
    values.push_back(builder.add_input(fmt::format("x{}", values.size()), shape));
  builder.add_output(
      "y", builder.add_layer({&def, std::move(keys), std::string(def.name), origin}, values)[0]);
  return std::make_shared<Module>(builder.take());
}

OperatorGraph operator_graph(const Backend& backend, const Module& module,
                             const std::vector<TensorSpec>& inputs,
                             const OperatorOptions& options) {
  check_inputs(inputs);
  Assembler parts(inputs, inputs[0].layout);
  parts.forward(module, options.training);
  const auto takes_first = [&](const OpDef* op) {
    return op == &reshape_op || op == &permute_op || backend.takes_channels_first(*op);
  };
  if (inputs[0].layout == Layout::channels_first &&
      !std::ranges::all_of(parts.ops(), takes_first)) {
    parts = Assembler(inputs, Layout::channels_last);
    parts.forward(module, options.training);
  }

  std::vector<Rewrite> rules = options.fuse ? backend.rewrites() : std::vector<Rewrite>();
  std::erase(rules, Rewrite::fold_batch_norm);  // The weights may differ from call to call.
  if (options.deterministic || !options.tensor_cores || options.workspace_limit)
    std::erase(rules, Rewrite::tensor_core_attention);
  if (!options.tensor_cores) std::erase(rules, Rewrite::expansion);
  if (options.gradients) parts.keep_winners();
  parts.fuse(rules, options.training || options.gradients);
  if (options.gradients) parts.backward();
  OperatorGraph result = parts.take();
  fuse_formulas(result.graph, rules);
  return result;
}

}  // namespace convolt
