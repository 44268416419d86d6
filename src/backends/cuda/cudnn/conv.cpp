#include "backends/cuda/cudnn/conv.hpp"

#include "backends/cuda/cudnn/conv_graph.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "core/fail.hpp"
#include "ops/activation.hpp"
#include "ops/conv.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {
namespace {

/// Engines that fail the kernel tests, with nothing in their notes to say so. Each pass numbers
/// its engines by itself, and so does a convolution with an epilogue.
Ints barred_engines(const Problem& problem) {
  if (problem.op->name == conv_op.name) {
    // These write 0 for minus infinity, which is right only for a relu.
    if (Activation::of(problem.attrs).kind == Activation::Kind::relu) return {};
    const bool adds =
        problem.input(Weighted::bias).present() || problem.input(Weighted::residual).present();
    return {adds ? 32 : 47};
  }
  if (problem.op->name != conv_weight_grad_op.name) return {};
  // The first gives three digits in float32, and the second loses several of a 16-bit result's
  // bits.
  return size_of(problem.output().dtype) == 2 ? Ints{17, 61} : Ints{17};
}

Candidates plans(const Problem& problem, int count, const KernelOptions& options,
                 CudaStream& stream) {
  // Not all of its engines count in 64 bits.
  const Convolution conv = Convolution::of(problem);
  if (std::max(conv.x.size(), conv.y.size()) >= int64_t{1} << 31) {
    fail(ErrorCode::unsupported,
         "cuDNN takes fewer than 2^31 values, but the convolution is from {} to {}; use a smaller "
         "batch",
         to_string(conv.x.shape), to_string(conv.y.shape));
  }
  const std::optional<OperationGraph> graph = conv_graph(problem);
  if (!graph) return {};
  const std::size_t operands = problem.input().bytes() + problem.output().bytes();
  const PlanLimits limits{
      .count = count,
      .workspace_bytes = std::max(operands, std::size_t{256} << 20),
      .tensor_cores = options.tensor_cores && (problem.input().dtype != DType::f32 || options.tf32),
      .deterministic = options.deterministic,
      .thorough = options.tuning == Tuning::full,
      .barred_engines = barred_engines(problem)};
  return plans_for(*graph, limits, "cudnn", stream);
}

/// Some engines take padding that differs between the two sides, and then give a wrong result (the
/// weight gradient's 1 and 20 in cuDNN 9.19). So such an input is padded here, in a copy.
Candidates on_padded_input(Problem problem, int count, const KernelOptions& options,
                           CudaStream& stream) {
  const Convolution conv = Convolution::of(problem);
  const Ints before = conv.window.each(&WindowAxis::before);
  const Ints after = conv.window.each(&WindowAxis::after);
  TensorType padded = conv.x;
  for (std::size_t i = 0; i < before.size(); ++i) padded.shape[2 + i] += before[i] + after[i];
  problem.attrs.set("before", Ints(before.size())).set("after", Ints(before.size()));

  Stage product;
  for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
    product.inputs.push_back(input_at(slot));
  }
  product.outputs = {output_at(0), output_at(1)};
  const bool crops = problem.op->name == conv_data_grad_op.name;
  Stage copy;
  if (crops) {
    Ints back = before;
    for (int64_t& shift : back) shift = -shift;
    copy = {reframe_kernel(padded, conv.x, back), {temporary_at(0)}, {output_at(0)}};
    problem.outputs[0] = padded;
    product.outputs[0] = temporary_at(0);
  } else {
    const int slot = problem.op->name == conv_weight_grad_op.name ? 1 : 0;
    copy = {reframe_kernel(conv.x, padded, before), {input_at(slot)}, {temporary_at(0)}};
    problem.inputs[slot] = padded;
    product.inputs[slot] = temporary_at(0);
  }
  return wrapped(plans(problem, count, options, stream), " + padding", [=](const Kernel& kernel) {
    const Stage plan{kernel, product.inputs, product.outputs};
    return chained(crops ? std::vector{plan, copy} : std::vector{copy, plan}, {padded.bytes()});
  });
}

}  // namespace

Candidates cudnn_candidates(const Problem& problem, int count, const KernelOptions& options,
                            CudaStream& stream) {
  const bool even = problem.attrs.integers("before") == problem.attrs.integers("after");
  return even ? plans(problem, count, options, stream)
              : on_padded_input(problem, count, options, stream);
}

}  // namespace convolt::cuda
