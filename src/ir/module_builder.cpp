#include "ir/module_builder.hpp"

#include <algorithm>
#include "core/fail.hpp"

namespace convolt {

ValueId ModuleBuilder::add_input(const std::string& name, const Shape& shape, bool is_indices) {
  const TensorType type{DType::f32, with_batch(1, shape)};
  const ValueId value = module_.graph.add_value(
      is_indices ? type.with(DType::i32).with(Layout::channels_first) : type);
  module_.inputs.push_back({name, value, is_indices ? INT64_MAX : 0});
  return module_.names[name] = value;
}

void ModuleBuilder::begin_layer(const std::string& name, const std::string& type,
                                const std::string& origin) {
  module_.layer_places[name] = module_.layers.size();
  module_.layers.push_back({name, type, origin});
}

ValueIds ModuleBuilder::add_layer(const LayerUse& use, const ValueIds& inputs) {
  begin_layer(use.name, std::string(use.def->name), use.origin);
  module_.layers.back().inputs = inputs;
  shares_ = use.shares;
  try {
    const auto is_indices = [&](ValueId value) { return type(value).dtype == DType::i32; };
    if (!use.def->takes_indices && std::ranges::any_of(inputs, is_indices)) {
      fail(ErrorCode::invalid_model, "the input is indices, which only an embedding can read");
    }
    return module_.layers.back().outputs = use.def->build(*this, use.keys, inputs);
  } catch (const Error& error) {
    fail_in(module_.layers.back().describe(), error);
  }
}

ValueId ModuleBuilder::parameter(std::string_view name, ParameterRole role, const Shape& shape,
                                 double low, double high, bool is_table) {
  element_count(shape);  // Refuses an absurd size while the layer can still be named.
  const std::string& layer = module_.layers.back().name;
  const std::string ending = name.empty() ? "" : fmt::format(".{}", name);
  const std::string full = layer + ending;
  if (name.empty() && full.find_first_of(":#") != std::string::npos)
    fail(ErrorCode::invalid_model,
         "its name is also its parameter's, and can't contain ':' or '#'");
  if (parameters_.contains(full))
    fail(ErrorCode::invalid_model, "another layer has a parameter called '{}' too", full);
  if (!shares_.empty())
    return parameters_[full] = shared_parameter(shares_ + ending, shape, is_table);
  const TensorType type{DType::f32, shape};
  module_.parameters.push_back(
      {full, type, role, static_cast<float>(low), static_cast<float>(high), is_table, layer});
  return parameters_[full] = module_.graph.add_value(type, full);
}

ValueId ModuleBuilder::stored_parameter(const std::string& name, ParameterRole role,
                                        const Shape& shape, std::function<Tensor()> values) {
  const TensorType type{DType::f32, shape};
  module_.parameters.push_back({.name = name,
                                .type = type,
                                .role = role,
                                .layer = module_.layers.back().name,
                                .stored = std::move(values)});
  return module_.graph.add_value(type, name);
}

ValueId ModuleBuilder::constant(const Tensor& values) {
  const TensorType type{DType::f32, values.shape()};
  const std::string binding = fmt::format("constant:{}", module_.constants.size());
  module_.constants[binding] = values.to(type.dtype, type.layout);
  return module_.graph.add_value(type, binding);
}

ValueId ModuleBuilder::shared_parameter(const std::string& name, const Shape& shape,
                                        bool is_table) const {
  if (is_table) fail(ErrorCode::invalid_model, "its parameters are tables, which can't be shared");
  const auto found = parameters_.find(name);
  if (found == parameters_.end()) {
    fail(ErrorCode::invalid_model, "it shares '{}', but there is no such parameter", name);
  }
  if (const std::string& kind = module_.layer(shares_).type; kind != module_.layers.back().type) {
    fail(ErrorCode::invalid_model, "it shares '{}', which belongs to another kind of layer, {}",
         name, kind);
  }
  if (type(found->second).shape != shape) {
    fail(ErrorCode::invalid_model, "it shares '{}', which is {}; expected {}", name,
         to_string(type(found->second).shape), to_string(shape));
  }
  return found->second;
}

ValueIds ModuleBuilder::add_node(const OpDef& op, Attrs attrs, ValueIds inputs) {
  Node node{.op = &op,
            .attrs = std::move(attrs),
            .inputs = std::move(inputs),
            .layer = module_.layers.back().name};
  module_.graph.infer_outputs(node);
  return module_.graph.nodes.emplace_back(std::move(node)).outputs;
}

void ModuleBuilder::limit_indices(ValueId input, int64_t count) {
  Port& port = *std::ranges::find(module_.inputs, input, &Port::value);
  port.index_count = std::min(port.index_count, count);
}

}  // namespace convolt
