#include "frontends/onnx/import/assembler.hpp"

#include <cmath>
#include <locale>

#include "core/convert.hpp"
#include "frontends/onnx/import/limits.hpp"
#include "ir/onnx_graph.hpp"
#include "ir/operands.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt::onnx {
namespace {

/// "/layer1/0/Conv" becomes "layer1.0.Conv", and "onnx::Conv_12" becomes "onnx__Conv_12". A name
/// that is taken gets a number.
std::string new_name(std::string_view wish, std::set<std::string>& taken) {
  std::string stem;
  for (const char letter : wish.substr(0, limits::name_bytes)) {
    const bool is_plain = std::isalnum(letter, std::locale::classic()) || letter == '.';
    if (letter != '/' || !stem.empty()) stem += is_plain ? letter : letter == '/' ? '.' : '_';
  }
  std::string name = stem;
  for (auto number = taken.size(); name.empty() || !taken.insert(name).second; ++number)
    name = fmt::format("{}_{}", stem, number);
  return name;
}

}  // namespace

bool is_uniform(const Operand& x) {
  const std::string_view bytes(static_cast<const char*>(x.values.data()), x.values.bytes());
  const std::size_t step = std::min(size_of(x.values.dtype()), bytes.size());
  return bytes.starts_with(bytes.substr(step));
}

void Assembler::reserve(const std::string& name) { parameter_names_.insert(name); }

void Assembler::begin_layer(const std::string& name, const std::string& type) {
  builder_.begin_layer(new_name(name, layer_names_), type, origin_);
}

ValueIds Assembler::add_node(const OpDef& op, Attrs attrs, ValueIds inputs) {
  const std::size_t place = builder_.module().graph.nodes.size();
  if (place >= limits::nodes)
    throw PastLimit("the graph passes the limit of {} operations", limits::nodes);
  const bool is_invariant = std::ranges::none_of(inputs, [&](ValueId x) { return varies(x); });
  ValueIds outputs = builder_.add_node(op, std::move(attrs), std::move(inputs));
  for (const ValueId output : outputs) {
    if (type(output).size() > limits::example_values) {
      throw PastLimit("it makes a tensor of {} values; the limit is {}", type(output).size(),
                      limits::example_values);
    }
    producers_[output] = place;
    if (is_invariant) invariant_.insert(output);
  }
  return outputs;
}

ValueId Assembler::add(const OpDef& op, Attrs attrs, ValueIds inputs) {
  return add_node(op, std::move(attrs), std::move(inputs))[0];
}

const Node* Assembler::producer(ValueId value) const {
  const auto found = producers_.find(value);
  return found != producers_.end() ? &builder_.module().graph.nodes[found->second] : nullptr;
}

StridedView Assembler::view_of(ValueId value) const {
  const auto found = views_.find(value);
  return found != views_.end() ? found->second : StridedView::of(builder_.module().graph, value);
}

ValueIds Assembler::rearrange(const OpDef& op, const Attrs& attrs, ValueId input) {
  const std::string text = fmt::format("{} {}", to_string(attrs), input);
  if (!rearranged_.contains(text)) rearranged_.emplace(text, add_node(op, attrs, {input}));
  return rearranged_.at(text);
}

/// Returns the view's base if the rearrangements have cancelled out, so that fusion sees that.
ValueId Assembler::settle(ValueId value, const std::optional<StridedView>& view) {
  if (!view) return value;
  const TensorType base = type(view->base);
  if (view->shape == base.shape && same_places(base.shape, view->strides, strides_of(base)))
    return view->base;
  views_.emplace(value, *view);
  return value;
}

ValueId Assembler::reshape(ValueId value, const Shape& shape) {
  if (type(value).shape == shape) return value;
  return settle(rearrange(reshape_op, ReshapeSettings{without_batch(shape)}, value)[0],
                view_of(value).reshaped(shape));
}

ValueIds Assembler::split(ValueId value, int64_t axis, const Ints& sizes) {
  ValueIds parts = rearrange(split_op, SplitSettings{axis, sizes}, value);
  int64_t first = 0;
  for (std::size_t i = 0; i < parts.size(); first += sizes[i++])
    parts[i] = settle(parts[i], view_of(value).sliced(axis, first, sizes[i]));
  return parts;
}

/// `value` holds the elements of a tensor of `shape`, with its axes in `order`.
ValueId Assembler::arrange(ValueId value, const Ints& order, const Shape& shape,
                           const Placement& placement) {
  if (order.size() > limits::axes)
    throw PastLimit("a tensor of {} has more than {} axes", to_string(shape), limits::axes);
  if (const Ints wanted = proper_axes(placement.logical_order(), shape); wanted != order) {
    PermuteSettings permutation{{0}};
    for (const int64_t axis : wanted)
      permutation.order.push_back(1 + std::ranges::find(order, axis) - order.begin());
    value = reshape(value, with_batch(1, sizes_of(order, shape)));
    value = settle(rearrange(permute_op, permutation, value)[0],
                   view_of(value).permuted(permutation.order));
  }
  return reshape(value, placement.shape_of(shape));
}

ValueId Assembler::place(const Operand& x, const Placement& placement) {
  if (x.size() == 0) refuse("a tensor of {} is empty", to_string(x.shape));
  if (!x.is_constant()) return arrange(x.value, x.order, x.shape, placement);
  const Placement own = x.separated(x.shape);
  const ValueId once = place_shared(x, own, ParameterRole::shift, true);
  const ResultShape shape{without_batch(own.shape_of(x.shape))};
  const ValueId each =
      add(for_each_example_op, {repetition(), shape}, {once, builder_.module().inputs[0].value});
  return place(Operand::computed(each, x.shape, own, x.kind), placement);
}

/// What comes before the first weights is preprocessing. And a table of several round numbers, such
/// as a mask or a grid of anchors, has been designed.
bool Assembler::looks_learned(const Operand& x) const {
  if (x.source.empty() || x.kind != Kind::floating || x.size() == 1 || !has_weights_) return false;
  const auto is_round = [](double value) { return 4 * value == std::floor(4 * value); };
  const std::vector<double> values = x.numbers();
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); }) &&
         (is_uniform(x) || !std::ranges::all_of(values, is_round));
}

ValueId Assembler::place_shared(const Operand& x, const Placement& placement, ParameterRole role,
                                bool may_be_learned) {
  if (!x.is_constant()) return place(x, placement);
  if (!may_be_learned || !looks_learned(x)) {
    spend(x.size());
    return *invariant_.insert(builder_.constant(placed_values(x, placement))).first;
  }
  const ValueId value = parameter(x, role, x.source_shape);
  // A formula takes an operand with a single axis for one with a value for each channel.
  if (x.source_shape.size() == 1 && placement.shape_of(x.shape)[1] == x.size()) return value;
  return arrange(value, proper_axes(range(0, x.rank()), x.shape), x.shape, placement);
}

ValueId Assembler::parameter(const Operand& x, ParameterRole role, const Shape& shape,
                             bool is_transposed) {
  if (!x.is_constant()) refuse("its weights are computed from the input; expected constants");
  if (x.size() != element_count(shape) || x.size() == 0 || x.kind != Kind::floating) {
    refuse("one of its weights is {}; expected {} floating-point values", to_string(x.shape),
           to_string(shape));
  }
  // Exporters store equal tensors once, so those that are filled with one value aren't tied.
  const bool may_be_tied = declared_.contains(x.source) && !x.source.empty() && !is_uniform(x);
  for (auto [entry, end] = declared_.equal_range(x.source); may_be_tied && entry != end; ++entry) {
    const Declared& known = entry->second;
    if (known.data == x.values.data() && known.role == role &&
        known.is_transposed == is_transposed && type(known.value).shape == shape) {
      return known.value;
    }
  }
  spend(x.size());
  expect_weights();
  const std::string wish =
      x.source.empty() ? builder_.module().layers.back().name + ".constant" : x.source;
  const auto stored = [values = x.values, shape, is_transposed] {
    return (is_transposed ? transposed_values(values, {1, 0}) : values).reshape(shape);
  };
  const ValueId value =
      builder_.stored_parameter(new_name(wish, parameter_names_), role, shape, stored);
  declared_.emplace(x.source, Declared{x.values.data(), role, is_transposed, is_uniform(x), value});
  return *invariant_.insert(value).first;
}

std::optional<std::string> Assembler::untied_initializer(
    const std::map<std::string, int64_t>& sizes) const {
  for (const auto& [name, size] : sizes) {
    if (declared_.count(name) < 2) continue;
    int64_t held = 0;
    for (auto [entry, end] = declared_.equal_range(name); entry != end; ++entry)
      held += entry->second.is_uniform ? 0 : type(entry->second.value).size();
    if (held > size) return name;
  }
  return {};
}

void Assembler::spend(int64_t elements) {
  if (elements > most_folded_ - folded_) {
    throw PastLimit("with it, the constants would pass the limit of {} values for this file",
                    most_folded_);
  }
  folded_ += elements;
}

Tensor Assembler::placed_values(const Operand& x, const Placement& placement) {
  const Ints order = placement.logical_order();
  return transposed_values(x.values, joined(without(range(0, x.rank()), order), order))
      .reshape(placement.shape_of(x.shape));
}

Tensor Assembler::fold(const OpDef& op, const Attrs& attrs, const std::vector<Tensor>& inputs,
                       const Shape& shape) {
  Problem problem{&op, attrs, {}, {{DType::f64, shape, Layout::channels_first}}};
  std::vector<Tensor> operands = inputs;
  std::vector<void*> addresses;
  int64_t largest = element_count(shape);
  for (Tensor& input : operands) {
    problem.inputs.push_back(convolt::type_of(input));
    addresses.push_back(input.data());
    largest = std::max(largest, input.size());
  }
  spend(largest);
  Tensor result(shape, DType::f64);
  void* const target[] = {result.data()};
  if (!result.empty()) Operands::run(problem, addresses, target);
  return result;
}

Operand Assembler::folded(const Tensor& values, const Placement& placement, const Shape& shape,
                          Kind kind) {
  const Ints order = proper_axes(placement.logical_order(), shape);
  Ints back = range(0, std::ssize(order));
  std::ranges::sort(back, {}, [&](int64_t place) { return order[place]; });
  const Tensor narrow = values.to(kind == Kind::floating ? DType::f32 : DType::i64);
  return Operand::constant(
      transposed_values(narrow.reshape(sizes_of(order, shape)), back).reshape(shape), kind);
}

Operand Assembler::apply(const OpDef& op, const Attrs& attrs, const OperandList& inputs,
                         const Placement& placement, const Shape& shape) {
  const Kind kind = inputs[0].kind;
  if (std::ranges::all_of(inputs, &Operand::is_constant)) {
    std::vector<Tensor> values;
    for (const Operand& x : inputs) values.push_back(placed_values(x, placement));
    return folded(fold(op, attrs, values, placement.shape_of(shape)), placement, shape, kind);
  }
  ValueIds values;
  for (const Operand& x : inputs) values.push_back(place(x, placement));
  return Operand::computed(add(op, attrs, values), shape, placement, kind);
}

}  // namespace convolt::onnx
