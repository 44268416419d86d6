#pragma once

#include <string>

#include "ir/formula.hpp"
#include "ops/nn/activation.hpp"

namespace convolt::cuda {

std::string literal(double value);

/// The CUDA text of an instruction that is no input, channel or reduction. In it, instruction N is
/// called `tN`.
std::string expression_of(const Instruction& instruction);

using Constants = std::initializer_list<std::pair<const char*, int64_t>>;

std::string constants_text(Constants constants);

/// What a hand-written kernel's text follows: its constants, and the types `Real` and `Addresses`.
std::string constants_text(int addresses, Constants constants);

/// What follows such a text: the kernel, which calls `function` with its addresses.
std::string entry_text(std::string_view function, int64_t threads, int64_t resident_blocks);

/// The CUDA text of a function of that name.
std::string activation_text(std::string_view name, const Activation& activation);

}  // namespace convolt::cuda
