#pragma once

#include "backends/cpu/team.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cpu {

// The kernels of the operators that are bound by memory. Floats are float32, and tensors lie
// channels last unless a comment says otherwise.

Kernel activation(const Problem& problem, Team team);
Kernel activation_grad(const Problem& problem, Team team);
Kernel add(const Problem& problem, Team team);
Kernel add_bias(const Problem& problem, Team team);
Kernel multiply(const Problem& problem, Team team);
Kernel scale(const Problem& problem, Team team);
Kernel channel_sum(const Problem& problem, Team team);

/// Applies the bias, the residual and the activation of a convolution or a linear layer to the
/// product that its output holds. It needs no scratch memory.
Kernel epilogue(const Problem& problem, Team team);

Kernel batch_norm(const Problem& problem, Team team);
Kernel batch_norm_inference(const Problem& problem, Team team);
Kernel batch_norm_inference_grad(const Problem& problem, Team team);
Kernel batch_norm_grad(const Problem& problem, Team team);
Kernel fold_batch_norm(const Problem& problem, Team team);
Kernel group_norm(const Problem& problem, Team team);
Kernel group_norm_grad(const Problem& problem, Team team);

Kernel max_pool(const Problem& problem, Team team);
Kernel max_pool_grad(const Problem& problem, Team team);
Kernel avg_pool(const Problem& problem, Team team);
Kernel avg_pool_grad(const Problem& problem, Team team);

/// For its gradient too.
Kernel upsample(const Problem& problem, Team team);
Kernel pixel_shuffle(const Problem& problem, Team team);

Kernel concat(const Problem& problem, Team team);
Kernel slice(const Problem& problem, Team team);

/// These two take either layout.
Kernel change_layout(const Problem& problem, Team team);
Kernel load_batch(const Problem& problem, Team team);

Kernel dropout(const Problem& problem, Team team);

Kernel softmax(const Problem& problem, Team team);
Kernel softmax_grad(const Problem& problem, Team team);
Kernel cross_entropy(const Problem& problem, Team team);

/// For `bce` and `mse`.
Kernel target_loss(const Problem& problem, Team team);

Kernel sgd(const Problem& problem, Team team);
Kernel adamw(const Problem& problem, Team team);
Kernel muon_direction(const Problem& problem, Team team);
Kernel muon_polynomial(const Problem& problem, Team team);
Kernel muon_apply(const Problem& problem, Team team);

Kernel weigh_batch(const Problem& problem, Team team);
Kernel accumulate(const Problem& problem, Team team);
Kernel clip(const Problem& problem, Team team);
Kernel find_overflow(const Problem& problem, Team team);
Kernel commit_statistics(const Problem& problem, Team team);
Kernel end_step(const Problem& problem, Team team);

}  // namespace convolt::cpu
