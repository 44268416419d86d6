// A matrix product with its bias and its activation, in one pass over its result.

#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/product.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"
#include "ops/nn/conv.hpp"
#include "ops/nn/linear.hpp"

namespace convolt::cuda {
namespace {

template <class T>
__global__ void bias_to_affine(int channels, const T* bias, float* affine) {
  await_inputs();
  const int64_t c = thread_index();
  if (c >= channels) return;
  affine[c] = 1;
  affine[channels + c] = bias[c];
}

}  // namespace

std::vector<Candidate> activated_product_candidates(const Problem& problem, const Gpu& gpu) {
  const Activation activation = Activation::of(problem.attrs);
  const bool has_residual = problem.input(Weighted::residual).present();
  const bool is_fused =
      activation.kind == Activation::Kind::relu6 || (Smooth::has(activation) && !has_residual);
  if ((!problem.is(conv_op) && !problem.is(linear_op)) || !is_fused || !has_pointwise_kernels(gpu))
    return {};
  const PointwiseProduct product{.dtype = problem.output().dtype,
                                 .rows = problem.output().extents().rows(),
                                 .in = problem.input(Weighted::weight).shape[1],
                                 .out = problem.output().shape[1],
                                 .has_residual = has_residual,
                                 .activation = activation};
  if (size_of(product.dtype) != 2 || product.in % 8 != 0 || product.out % 8 != 0 ||
      product.in * product.out >= int64_t{1} << 31) {
    return {};
  }
  return with_16_bits(product.dtype, [&]<class T>() {
    const auto prepare = [out = static_cast<int>(product.out)](const Launch& launch) {
      const T* bias = launch.input<T>(Weighted::bias);
      float* affine = bias == nullptr ? nullptr : static_cast<float*>(launch.scratch);
      if (bias != nullptr) enqueue(launch, Grid::over(out), bias_to_affine<T>, out, bias, affine);
      return PointwiseProduct::Operands{.x = launch.input(Weighted::x),
                                        .weight = launch.input(Weighted::weight),
                                        .affine = affine,
                                        .residual = launch.input(Weighted::residual),
                                        .y = launch.output()};
    };
    return product.candidates(gpu, prepare, 2 * product.out * sizeof(float));
  });
}

}  // namespace convolt::cuda
