#include "backends/cuda/cudnn/conv.hpp"

#include "backends/cuda/cudnn/conv_graph.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "core/fail.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {
namespace {

bool pads_evenly(const Window& window) {
  const Ints before = window.each(&WindowAxis::before);
  return before == window.each(&WindowAxis::after) && before == implied_after(window);
}

/// In cuDNN 9.19, the weight gradient's 17 rounds more than the kernel tests allow, with nothing in
/// its notes to say so. In long sums that is too little for the tuner's check to refuse it. Its 1
/// and 20 take padding that differs between the two sides, and then give a wrong result.
Ints barred_engines(const Problem& problem) {
  if (!problem.is(conv_weight_grad_op)) return {};
  return pads_evenly(Convolution::of(problem).window) ? Ints{17} : Ints{1, 17, 20};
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

/// Pads the input in a copy, so that cuDNN sees no padding. Negative padding crops it.
Candidates on_padded_input(Problem problem, int count, const KernelOptions& options,
                           CudaStream& stream) {
  const Convolution conv = Convolution::of(problem);
  const Ints before = conv.window.each(&WindowAxis::before);
  const Ints after = implied_after(conv.window);
  TensorType padded = conv.x;
  for (std::size_t i = 0; i < before.size(); ++i) padded.shape[2 + i] += before[i] + after[i];
  ConvSettings unpadded = conv.settings();
  for (int i = 0; i < conv.window.rank; ++i) {
    WindowAxis& axis = unpadded.window.axis(i);
    axis.in = padded.shape[2 + i];
    axis.before = axis.after = 0;
  }
  problem.attrs.set(unpadded);

  Stage product;
  for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
    product.inputs.push_back(input_at(slot));
  }
  product.outputs = {output_at(0), output_at(1)};
  const bool crops = problem.is(conv_data_grad_op);
  Stage copy;
  if (crops) {
    Ints back = before;
    for (int64_t& shift : back) shift = -shift;
    copy = {reframe_kernel(padded, conv.x, back), {temporary_at(0)}, {output_at(0)}};
    problem.outputs[0] = padded;
    product.outputs[0] = temporary_at(0);
  } else {
    const int slot = problem.is(conv_weight_grad_op) ? 1 : 0;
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
  const Window window = Convolution::of(problem).window;
  if (pads_evenly(window)) return plans(problem, count, options, stream);
  const bool is_plain = implied_after(window) == window.each(&WindowAxis::after);
  return joined({is_plain ? plans(problem, count, options, stream) : Candidates(),
                 on_padded_input(problem, is_plain ? std::min(count, 4) : count, options, stream)});
}

}  // namespace convolt::cuda
