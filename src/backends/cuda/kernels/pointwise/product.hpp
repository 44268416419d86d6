#pragma once

#include "backends/cuda/gpu.hpp"
#include "ops/nn/activation.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cuda {

/// y = mask(activation([x, more_x] weightᵀ × scale + shift + residual)), with row-major matrices.
/// All of it is computed in float32, and rounded once.
struct PointwiseProduct {
  DType dtype = DType::f16;
  int64_t rows = 0;
  int64_t in = 0;
  int64_t more_in = 0;
  int64_t out = 0;
  bool has_residual = false;
  Activation activation;  ///< One that `is_clamp`, or without a residual a `Smooth` one.

  /// Null for what is left out.
  struct Operands {
    const void* x = nullptr;
    const void* more_x = nullptr;
    const void* weight = nullptr;   ///< out × (in + more_in)
    const float* affine = nullptr;  ///< 2 × out: the scales, then the shifts.
    const void* residual = nullptr;
    const uint8_t* mask = nullptr;
    void* y = nullptr;
    uint8_t* new_mask = nullptr;  ///< Of the activation.
  };

  /// Enqueues whatever has to come before the product, and says where its operands lie.
  using Prepare = std::function<Operands(const Launch&)>;

  /// One for each shape of tile, the likeliest first. `scratch_bytes` are for `prepare`.
  std::vector<Candidate> candidates(const Gpu& gpu, const Prepare& prepare,
                                    std::size_t scratch_bytes) const;
};

}  // namespace convolt::cuda
