#include "convolt/operator.hpp"

#include "session/operator/prepared_operator.hpp"

namespace convolt {

struct Operator::State {
  State(const DeviceStream& stream, std::string_view layers, const std::vector<TensorSpec>& inputs,
        const OperatorOptions& options)
      : session(operator_session(operator_module(layers, inputs), stream, options)),
        prepared(session, staging, DeviceState(stream, {.seed = options.seed}), inputs, options) {}

  Session session;
  Staging staging;
  PreparedOperator prepared;
};

Operator::Operator(const DeviceStream& stream, std::string_view layers, const TensorSpec& x,
                   const OperatorOptions& options)
    : Operator(stream, layers, std::vector{x}, options) {}

Operator::Operator(const DeviceStream& stream, std::string_view layers,
                   const std::vector<TensorSpec>& inputs, const OperatorOptions& options)
    : state_(std::make_unique<State>(stream, layers, inputs, options)) {}

Operator::Operator(Operator&&) noexcept = default;
Operator& Operator::operator=(Operator&&) noexcept = default;
Operator::~Operator() = default;

const std::vector<OperandInfo>& Operator::operands() const { return state_->prepared.operands(); }

const TensorSpec& Operator::spec(std::string_view operand) const {
  return operands()[state_->prepared.index_of(operand)].spec;
}

void Operator::forward(const std::vector<Operand>& operands, Blend blend) {
  state_->prepared.forward(operands, blend);
}

void Operator::backward(const std::vector<Operand>& operands, Blend blend) {
  state_->prepared.backward(operands, blend);
}

std::vector<std::string> Operator::kernels() const {
  std::vector<std::string> names;
  for (const Node& node : state_->prepared.graph().nodes) {
    if (!node.op->is_view()) names.push_back(fused_name(node));
  }
  return names;
}

}  // namespace convolt
