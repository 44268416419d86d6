#include "convolt/operator.hpp"

#include "session/operator/prepared_operator.hpp"

namespace convolt {

Operator::Operator(const DeviceStream& stream, std::string_view layers, const TensorSpec& x,
                   const OperatorOptions& options)
    : Operator(stream, layers, std::vector{x}, options) {}

Operator::Operator(const DeviceStream& stream, std::string_view layers,
                   const std::vector<TensorSpec>& inputs, const OperatorOptions& options)
    : prepared_(std::make_unique<PreparedOperator>(DeviceState(stream, {.seed = options.seed}),
                                                   operator_layers(layers, inputs.size()), inputs,
                                                   options)) {}

Operator::Operator(Operator&&) noexcept = default;
Operator& Operator::operator=(Operator&&) noexcept = default;
Operator::~Operator() = default;

const std::vector<OperandInfo>& Operator::operands() const { return prepared_->operands(); }

const TensorSpec& Operator::spec(std::string_view operand) const {
  return operands()[prepared_->index_of(operand)].spec;
}

void Operator::forward(const std::vector<Operand>& operands, Blend blend) {
  prepared_->forward(operands, blend);
}

void Operator::backward(const std::vector<Operand>& operands, Blend blend) {
  prepared_->backward(operands, blend);
}

std::vector<std::string> Operator::kernels() const {
  std::vector<std::string> names;
  for (const Node& node : prepared_->graph().nodes) {
    if (!node.op->is_view()) names.push_back(fused_name(node));
  }
  return names;
}

}  // namespace convolt
