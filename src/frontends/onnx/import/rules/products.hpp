#pragma once

#include "frontends/onnx/import/call.hpp"

namespace convolt::onnx {

/// NumPy's matmul.
Operand matmul(Assembler& assembler, const Operand& a, const Operand& b);

/// The result of a MatMul that ends an attention without a mask, if it is one.
std::optional<Operand> as_attention(Call& call);

}  // namespace convolt::onnx
