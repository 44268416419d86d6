#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// Our own kernels, one function for each operator. Tensors are channels last, unless the back end
// lists the operator for both layouts. All arithmetic is in float32, or float64 for f64. None uses
// atomics on floats, so all are deterministic.

namespace convolt::cuda {

/// One of them, by which to ask what they were compiled for.
const void* any_kernel();

Kernel activation_kernel(const Problem& problem, const Gpu& gpu);
Kernel activation_grad_kernel(const Problem& problem, const Gpu& gpu);
Kernel add_kernel(const Problem& problem, const Gpu& gpu);
Kernel scale_kernel(const Problem& problem, const Gpu& gpu);
Kernel add_bias_kernel(const Problem& problem, const Gpu& gpu);
Kernel multiply_kernel(const Problem& problem, const Gpu& gpu);
Kernel channel_sum_kernel(const Problem& problem, const Gpu& gpu);

/// These two finish a convolution or a linear layer whose bare product lies in its first output:
/// with its bias, residual and activation, or with its sums.
Kernel epilogue_kernel(const Problem& problem, const Gpu& gpu);
Kernel conv_sums_kernel(const Problem& problem, const Gpu& gpu);

/// In training and in inference.
Kernel batch_norm_kernel(const Problem& problem, const Gpu& gpu);
Kernel batch_norm_grad_kernel(const Problem& problem, const Gpu& gpu);
Kernel batch_norm_inference_grad_kernel(const Problem& problem, const Gpu& gpu);
Kernel fold_batch_norm_kernel(const Problem& problem, const Gpu& gpu);
Kernel group_norm_kernel(const Problem& problem, const Gpu& gpu);
Kernel group_norm_grad_kernel(const Problem& problem, const Gpu& gpu);

/// Also applies a bias in input 1, and an Activation, to the maxima.
Kernel max_pool_kernel(const Problem& problem, const Gpu& gpu);
Kernel max_pool_grad_kernel(const Problem& problem, const Gpu& gpu);
Kernel avg_pool_kernel(const Problem& problem, const Gpu& gpu);
Kernel avg_pool_grad_kernel(const Problem& problem, const Gpu& gpu);

/// Each also for its gradient.
Kernel upsample_kernel(const Problem& problem, const Gpu& gpu);
Kernel pixel_shuffle_kernel(const Problem& problem, const Gpu& gpu);

/// For `softmax` and its gradient; none unless each line lies side by side in memory.
std::vector<Candidate> softmax_row_candidates(const Problem& problem);
Kernel softmax_kernel(const Problem& problem, const Gpu& gpu);
Kernel softmax_grad_kernel(const Problem& problem, const Gpu& gpu);
Kernel cross_entropy_kernel(const Problem& problem, const Gpu& gpu);

/// For `bce` and `mse`.
Kernel target_loss_kernel(const Problem& problem, const Gpu& gpu);

Kernel convert_kernel(const Problem& problem, const Gpu& gpu);
Kernel concat_kernel(const Problem& problem, const Gpu& gpu);
Kernel slice_kernel(const Problem& problem, const Gpu& gpu);
Kernel dropout_kernel(const Problem& problem, const Gpu& gpu);
Kernel load_batch_kernel(const Problem& problem, const Gpu& gpu);

Kernel sgd_kernel(const Problem& problem, const Gpu& gpu);
Kernel adamw_kernel(const Problem& problem, const Gpu& gpu);
Kernel muon_direction_kernel(const Problem& problem, const Gpu& gpu);
Kernel muon_polynomial_kernel(const Problem& problem, const Gpu& gpu);
Kernel muon_apply_kernel(const Problem& problem, const Gpu& gpu);

Kernel weigh_batch_kernel(const Problem& problem, const Gpu& gpu);
Kernel accumulate_kernel(const Problem& problem, const Gpu& gpu);
Kernel clip_kernel(const Problem& problem, const Gpu& gpu);
Kernel find_overflow_kernel(const Problem& problem, const Gpu& gpu);
Kernel commit_statistics_kernel(const Problem& problem, const Gpu& gpu);
Kernel finish_step_kernel(const Problem& problem, const Gpu& gpu);

Kernel blend_kernel(const Problem& problem, const Gpu& gpu);
Kernel advance_draw_kernel(const Problem& problem, const Gpu& gpu);
Kernel unscale_kernel(const Problem& problem, const Gpu& gpu);
Kernel zero_on_overflow_kernel(const Problem& problem, const Gpu& gpu);
Kernel update_scale_kernel(const Problem& problem, const Gpu& gpu);

/// For all three passes; none unless the convolution is depthwise and 3 × 3.
std::vector<Candidate> depthwise_candidates(const Problem& problem, const Gpu& gpu);

/// (x) -> x moved by `shift` along each spatial axis into a tensor of another size: padded with
/// zeros, or cropped.
Kernel reframe_kernel(const TensorType& from, const TensorType& to, const Ints& shift);

/// A few threads for each output, without tiles or tensor cores: the quickest way through a tiny
/// problem, and a way through any. Both take all three passes with their epilogue, but no sums.
Kernel direct_conv_kernel(const Problem& problem, const Gpu& gpu);
Kernel direct_linear_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
