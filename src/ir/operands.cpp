#include "ir/operands.hpp"

#include "core/convert.hpp"

namespace convolt {
namespace {

TensorType widened(const TensorType& type) {
  return {DType::f64, type.shape, Layout::channels_first};
}

}  // namespace

Operands::Operands(const Problem& problem, std::span<void* const> inputs,
                   std::span<void* const> outputs)
    : problem_(problem),
      inputs_(inputs),
      outputs_(outputs),
      wide_inputs_(problem.inputs.size()),
      wide_outputs_(problem.outputs.size()) {}

void Operands::run(const Problem& problem, std::span<void* const> inputs,
                   std::span<void* const> outputs) {
  Operands operands(problem, inputs, outputs);
  problem.op->reference(operands);
  for (int slot = 0; slot < std::ssize(problem.outputs); ++slot) {
    const std::vector<double>& wide = operands.wide_outputs_[slot];
    const TensorType& type = problem.output(slot);
    if (!wide.empty()) convert(wide.data(), widened(type), outputs[slot], type);
  }
}

std::span<const double> Operands::input(int slot) {
  const TensorType& type = problem_.input(slot);
  if (!type.present()) return {};
  std::vector<double>& wide = wide_inputs_[slot];
  if (wide.empty()) {
    wide.resize(type.size());
    convert(inputs_[slot], type, wide.data(), widened(type));
  }
  return wide;
}

std::span<double> Operands::output(int slot) {
  const TensorType& type = problem_.output(slot);
  if (!type.present()) return {};
  wide_outputs_[slot].resize(type.size());
  return wide_outputs_[slot];
}

}  // namespace convolt
