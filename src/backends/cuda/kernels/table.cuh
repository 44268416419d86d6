#pragma once

#include "backends/cuda/kernels/block_sum.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/nn/table.hpp"

namespace convolt::cuda {

/// `split` with the addresses of this launch. Throws if the GPU can't reach one of them.
Table table_in(const Launch& launch, const Table& split, int slot, int which = 0);

/// Returns `make.operator()<T, N>()`, with packs of 16 bytes of a table if they divide its rows.
template <class Maker>
auto with_row_packs(DType dtype, int64_t width, const Maker& make) {
  return with_type(dtype, [&]<class T>() {
    return width % 4 == 0 ? make.template operator()<T, 4>() : make.template operator()<T, 1>();
  });
}

}  // namespace convolt::cuda
