#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// The kernels that other kernels and candidates are made from.

namespace convolt {
struct Walk;
}

namespace convolt::cuda {

/// One of them, by which to ask what they were compiled for.
const void* any_kernel();

/// These two finish a convolution or a linear layer whose bare product lies in its first output:
/// with its bias, residual and activation, or with its sums.
Kernel epilogue_kernel(const Problem& problem, const Gpu& gpu);
Kernel conv_sums_kernel(const Problem& problem, const Gpu& gpu);

/// Also applies a bias in input 1, and an Activation, to the maxima.
Kernel max_pool_kernel(const Problem& problem, const Gpu& gpu);

/// Whether it is a pooling whose kernel takes an input with a gap after each pixel.
bool pools_with_pitch(const Problem& problem);

/// (x) -> the same values, from and to these strides.
Kernel strided_copy_kernel(DType dtype, const Shape& shape, const Ints& source, const Ints& target,
                           const Gpu& gpu);

/// The same for any walk, element by element, and into another type.
Kernel tiled_copy_kernel(const Walk& walk, DType from, DType to, const Gpu& gpu);

/// For `softmax` and its gradient; none for f64.
std::vector<Candidate> softmax_line_candidates(const Problem& problem);

/// Whether a convolution is depthwise and 3 × 3, with no epilogue but a bias and a clamp.
bool has_depthwise_3x3_kernel(const Problem& problem);

/// For all three passes of such a convolution; none for any other.
std::vector<Candidate> depthwise_3x3_candidates(const Problem& problem, const Gpu& gpu);

/// (x) -> x moved by `shift` along each spatial axis into a tensor of another size: padded with
/// zeros, or cropped.
Kernel reframe_kernel(const TensorType& from, const TensorType& to, const Ints& shift);

/// For a 16-bit convolution or linear layer with too few pixels to fill the GPU with the usual
/// tiles, as at batch 1. None for any other problem.
std::vector<Candidate> few_rows_candidates(const Problem& problem, const Gpu& gpu);

/// A few threads for each output, without tiles or tensor cores: the quickest way through a tiny
/// problem, and a way through any. Both take all three passes with their epilogue, but no sums.
Kernel direct_conv_kernel(const Problem& problem, const Gpu& gpu);
Kernel direct_linear_kernel(const Problem& problem, const Gpu& gpu);

/// Likewise, if `ConvPool::pools_whole_squares`.
std::optional<Kernel> direct_conv_pool_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
