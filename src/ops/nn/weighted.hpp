#pragma once

#include "ir/layer.hpp"

namespace convolt {

// What convolutions and linear layers share. Both compute
//
//   y = activation(product(x, weight) + bias + residual)
//
// where the bias is optional, and only fusion adds the residual and the activation.

/// Their input slots.
struct Weighted {
  enum Input { x, weight, bias, residual };
};

/// Whether a GPU takes about as long to start a kernel for this product as to compute it.
inline bool is_tiny_product(const Problem& problem) { return problem.flops() <= 2'000'000; }

/// (dy) -> its sum for each channel: the gradient of a bias.
extern const OpDef per_channel_sum_op;

/// Declares the weight and, if `has_bias`, the bias, with PyTorch's
/// initialisation. Their names start with `prefix`. Returns the node's inputs.
std::vector<ValueId> weighted_inputs(ModuleBuilder& builder, ValueId x, const Shape& weight,
                                     bool has_bias, const std::string& prefix = {});

/// For reference loops: turns the product in `y`, a tensor of `type`, into the final value.
void apply_epilogue(Operands& operands, const TensorType& type, std::span<double> y);

/// The input slots of a data gradient that goes on through the activation before its layer.
struct ActivatedDataGrad {
  enum Input { dy, weight, saved };
};

/// For their reference loops: takes the output through that activation.
void apply_activation_gradient(Operands& operands);

/// Adds the backward nodes of the activation, the residual and the bias. Returns the gradient of
/// what they were applied to.
ValueId epilogue_gradient(Backprop& backprop);

/// Adds `weight_grad` (dy, x) and `data_grad` (dy, weight), where dy is the product's gradient.
void product_gradient(Backprop& backprop, ValueId dy, const Attrs& attrs, const OpDef& data_grad,
                      const OpDef& weight_grad);

}  // namespace convolt
