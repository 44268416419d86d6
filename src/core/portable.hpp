#pragma once

#include <cstdint>

/// Marks element functions that the reference loops, the CPU's kernels and the GPU's share.
#ifdef __CUDACC__
#define CONVOLT_HOST_DEVICE __host__ __device__
#else
#define CONVOLT_HOST_DEVICE
#endif

namespace convolt {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

/// For a count >= 0 and a divisor > 0.
template <class T, class U>
CONVOLT_HOST_DEVICE constexpr auto ceil_div(T count, U divisor) {
  return (count + divisor - 1) / divisor;
}

template <class T, class U>
CONVOLT_HOST_DEVICE constexpr auto round_up(T count, U multiple) {
  return ceil_div(count, multiple) * multiple;
}

}  // namespace convolt
