#include "frontends/onnx/import/call.hpp"

#include "core/text.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/onnx/import/limits.hpp"

namespace convolt::onnx {
namespace {

bool has_same_elements(const Operand& x, const Operand& y) {
  const bool are_in_order = std::ranges::is_sorted(x.order) && std::ranges::is_sorted(y.order);
  return x.value == y.value && (are_in_order || (x.shape == y.shape && x.order == y.order));
}

}  // namespace

std::string describe(const NodeProto& node) {
  const std::string& name = node.name.empty() ? node.outputs[0] : node.name;
  return fmt::format("node '{}'", printable(name.substr(0, limits::name_bytes)));
}

std::string Call::name() const { return lower_case(node.op); }

bool Call::has_input(int slot) {
  inputs_read_ = std::max<std::size_t>(inputs_read_, slot + 1);
  return slot < std::ssize(node.inputs) && !node.inputs[slot].empty();
}

const Operand& Call::input(int slot) {
  if (!has_input(slot)) refuse("its input {} is missing", slot);
  const Operand* operand = translation.scope.find(node.inputs[slot]);
  if (operand == nullptr) {
    refuse("its input '{}' isn't defined, or has an element type that isn't supported",
           printable(node.inputs[slot]));
  }
  return *operand;
}

OperandList Call::inputs() {
  if (node.inputs.size() > limits::operands) refuse("it has over {} inputs", limits::operands);
  const Batched* result = batched();
  OperandList operands;
  for (int slot = 0; slot == 0 || slot < std::ssize(node.inputs); ++slot) {
    const Operand& x = input(slot);
    operands.push_back(result != nullptr && x.is_constant() ? for_one_example(assembler, x, *result)
                                                            : x);
  }
  return operands;
}

const Operand& Call::constant(int slot) {
  const Operand& x = input(slot);
  if (!x.is_constant()) {
    refuse("its input '{}' depends on the values of the model's inputs; expected a constant",
           printable(node.inputs[slot]));
  }
  return x;
}

double Call::scalar(int slot) {
  const Operand& x = constant(slot);
  if (x.size() != 1) refuse("its input {} is {}; expected one value", slot, to_string(x.shape));
  return x.numbers()[0];
}

const Attribute& Call::find(std::string_view attribute) {
  if (!has(attribute)) refuse("the attribute '{}' is missing", attribute);
  accept(attribute);
  return node.attributes.find(attribute)->second;
}

int64_t Call::integer(std::string_view attribute, int64_t fallback) {
  return has(attribute) ? get<int64_t>(attribute) : fallback;
}

bool Call::flag(std::string_view attribute, bool fallback) {
  return integer(attribute, fallback ? 1 : 0) != 0;
}

double Call::number(std::string_view attribute, double fallback) {
  return has(attribute) ? get<double>(attribute) : fallback;
}

std::string Call::choice(std::string_view attribute, const std::vector<std::string>& choices) {
  std::string text = has(attribute) ? get<std::string>(attribute) : choices[0];
  if (std::ranges::count(choices, text) == 0) {
    refuse("'{}' is '{}', but only these are supported: {}", attribute, printable(text),
           list_names(choices));
  }
  return text;
}

std::optional<Ints> Call::list(std::string_view attribute, int slot, int64_t since) {
  if (opset() < since) return has(attribute) ? std::optional(get<Ints>(attribute)) : std::nullopt;
  return has_input(slot) ? std::optional(constant(slot).integers()) : std::nullopt;
}

bool Call::wants(int slot) const {
  return slot < std::ssize(node.outputs) && !node.outputs[slot].empty() &&
         translation.scope.is_read(node.outputs[slot]);
}

const Batched* Call::batched() const {
  if (translation.trial == nullptr) return nullptr;
  const auto found = translation.trial->computed.find(node.outputs[0]);
  return found != translation.trial->computed.end() ? &found->second : nullptr;
}

const Batched* Call::baked_batch(int slot) {
  shape_slot_ = slot;
  if (batched() == nullptr || !has_input(slot)) return batched();
  const auto found = translation.trial->constants.find(node.inputs[slot]);
  const bool is_baked = found != translation.trial->constants.end() &&
                        are_equal_constants(found->second, constant(slot));
  return is_baked ? batched() : nullptr;
}

void Call::hold_to_trial(const OperandList& results) {
  if (std::ranges::all_of(results, &Operand::is_constant)) return;
  if (has_same_elements(input(), results[0])) translation.idle.insert(&node);
  if (translation.trial == nullptr) return;
  const bool is_idle = translation.idle.contains(&node) && translation.trial->idle.contains(&node);
  const Batched* result = batched();
  const auto own_part = [&](const Operand& x) {
    return result != nullptr ? for_one_example(assembler, x, *result) : x;
  };
  bool is_alike = result == nullptr || result->example == results[0].shape;
  for (int slot = 0; is_alike && !is_idle && slot < std::ssize(node.inputs); ++slot) {
    const auto found = translation.trial->constants.find(node.inputs[slot]);
    if (slot == shape_slot_ || found == translation.trial->constants.end()) continue;
    const Operand& x = constant(slot);
    is_alike = are_equal_constants(found->second, x) ||
               are_equal_constants(own_part(found->second), own_part(x));
  }
  if (!is_alike) refuse("it doesn't work on one example as it does on several");
}

void Call::note_training_mode() {
  if (translation.training_node.empty()) translation.training_node = describe(node);
}

void Call::finish(std::size_t count) const {
  for (const auto& [attribute, value] : node.attributes) {
    if (!read_.contains(attribute))
      refuse("the attribute '{}' isn't supported", printable(attribute));
  }
  for (std::size_t slot = inputs_read_; slot < node.inputs.size(); ++slot) {
    if (!node.inputs[slot].empty()) refuse("its input {} isn't supported", slot);
  }
  for (std::size_t slot = count; slot < node.outputs.size(); ++slot) {
    if (wants(static_cast<int>(slot))) refuse("its output {} isn't supported", slot);
  }
}

}  // namespace convolt::onnx
