#pragma once

#include <string>

#include "ir/formula.hpp"

namespace convolt::cuda {

std::string literal(double value);

/// The CUDA text of an instruction that is no input, channel or reduction. In it, instruction N is
/// called `tN`.
std::string expression_of(const Instruction& instruction);

}  // namespace convolt::cuda
