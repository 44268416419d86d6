// A gradient through a mask: in a pass of its own, or at the end of the product that makes it.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/product.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"
#include "ops/nn/conv.hpp"
#include "ops/nn/mask.hpp"

namespace convolt::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(block_threads)
    sum_and_mask(int64_t packs, const T* dy, const uint8_t* mask, const T* more_dy, T* sum) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= packs) return;
  const Packed<T, 8> first = load<8>(dy, index);
  const Packed<T, 8> second = more_dy == nullptr ? Packed<T, 8>{} : load<8>(more_dy, index);
  const unsigned bits = mask[index];
  Floats<8> values = first.floats();
  const Floats<8> more = second.floats();
  each<8>([&](int i) { values[i] = (bits >> i & 1) != 0 ? values[i] + more[i] : 0; });
  store(sum, index, values);
}

/// A thread reads eight neighbours in a column, and writes them as one piece of a row.
__global__ void transpose(int rows, int columns, const uint16_t* matrix, uint16_t* result) {
  await_inputs();
  const int column = static_cast<int>(thread_index() % columns);
  const int first_row = static_cast<int>(thread_index() / columns * 8);
  if (first_row >= rows) return;
  Pack<uint16_t, 8> values;
  each<8>([&](int i) { values[i] = matrix[int64_t{first_row + i} * columns + column]; });
  store(result, (int64_t{column} * rows + first_row) / 8, packed(values));
}

Kernel masked_sum_kernel(const Problem& problem, const Gpu&) {
  const int64_t packs = problem.output().size() / 8;
  return with_16_bits(problem.output().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(packs), sum_and_mask<T>, packs, launch.input<T>(MaskedSum::dy),
              launch.input<uint8_t>(MaskedSum::mask), launch.input<T>(MaskedSum::more_dy),
              launch.output<T>());
    }};
  });
}

std::vector<Candidate> masked_data_grad_candidates(const Problem& problem, const Gpu& gpu) {
  const Convolution conv = Convolution::of(problem);
  if (!conv.is_matrix_product()) return depthwise_3x3_candidates(problem, gpu);
  const PointwiseProduct product{.dtype = conv.x.dtype,
                                 .rows = conv.x.extents().rows(),
                                 .in = conv.y.shape[1],
                                 .out = conv.x.shape[1],
                                 .has_residual = problem.input(MaskedDataGrad::more_dx).present()};
  const auto prepare = [=](const Launch& launch) {
    auto* weight = static_cast<uint16_t*>(launch.scratch);
    enqueue(launch, Grid::over(product.in * product.out / 8), transpose,
            static_cast<int>(product.in), static_cast<int>(product.out),
            launch.input<uint16_t>(MaskedDataGrad::weight), weight);
    return PointwiseProduct::Operands{.x = launch.input(MaskedDataGrad::dy),
                                      .weight = weight,
                                      .residual = launch.input(MaskedDataGrad::more_dx),
                                      .mask = launch.input<uint8_t>(MaskedDataGrad::mask),
                                      .y = launch.output()};
  };
  return product.candidates(gpu, prepare, conv.weight.bytes());
}

const KernelDefs kernels{{&masked_data_grad_op, several<masked_data_grad_candidates>},
                         {&masked_sum_op, own<masked_sum_kernel>}};

}  // namespace
}  // namespace convolt::cuda
