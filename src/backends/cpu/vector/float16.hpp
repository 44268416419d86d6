#pragma once

#include "convolt/types.hpp"

namespace convolt::cpu {

/// From the bits of f16 or bf16.
void widen_floats(DType dtype, const std::uint16_t* from, std::int64_t count, float* to);

/// To the nearest, with ties to even.
void narrow_floats(DType dtype, const float* from, std::int64_t count, std::uint16_t* to);

}  // namespace convolt::cpu
