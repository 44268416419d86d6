#include "backends/cuda/gathered_windows.hpp"

#include <algorithm>

#include "backends/cuda/kernels/kernels.hpp"
#include "backends/cuda/matmul.hpp"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {

Candidates on_gathered_windows(const Problem& problem, int count, const KernelOptions& options,
                               CudaStream& stream) {
  const Convolution conv = Convolution::of(problem);
  const auto is_apart = [](const WindowAxis& a) {
    return a.stride >= a.kernel && a.dilation == 1 && a.before == 0 &&
           a.source(a.out - 1, a.kernel - 1) < a.in;
  };
  const int64_t channels = conv.x.shape[1];
  if (problem.is(conv_data_grad_op) || conv.groups != 1 || channels % 8 == 0 ||
      conv.window.volume() == 1 || !std::ranges::all_of(conv.window.axes(), is_apart)) {
    return {};
  }
  // The axes are the examples, the outputs' places, the taps and the channels.
  const Ints pixels = strides_of(conv.x);
  Shape shape{conv.x.shape[0]};
  Ints source{pixels[0]};
  for (const bool is_tap : {false, true}) {
    for (std::size_t axis = 2; const WindowAxis& a : conv.window.axes()) {
      shape.push_back(is_tap ? a.kernel : a.out);
      source.push_back(pixels[axis++] * (is_tap ? 1 : a.stride));
    }
  }
  shape.push_back(channels);
  source.push_back(1);
  const TensorType windows{conv.x.dtype, shape, Layout::channels_first};
  const Kernel gather =
      strided_copy_kernel(windows.dtype, shape, source, strides_of(windows), stream.gpu());

  const int64_t rows = conv.y.extents().rows();
  const int64_t in = channels * conv.window.volume();
  const int64_t out = conv.y.shape[1];
  const int slot = problem.is(conv_weight_grad_op) ? 1 : 0;
  const MatrixProduct product =
      slot == 1 ? MatrixProduct{out, in, rows, true} : MatrixProduct{rows, out, in, false, true};
  std::vector inputs{input_at(0), input_at(1), input_at(Weighted::bias),
                     input_at(Weighted::residual)};
  inputs[slot] = temporary_at(0);
  return wrapped(matmul_candidates(problem, product, count, options, stream), " + gather",
                 [=](const Kernel& matmul) {
                   return chained({{gather, {input_at(slot)}, {temporary_at(0)}},
                                   {matmul, inputs, {output_at(0)}}},
                                  {windows.bytes()});
                 });
}

}  // namespace convolt::cuda
