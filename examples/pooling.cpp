// Max pooling and its gradient, on the GPU if there is one.

#include <convolt/convolt.hpp>
#include <cstdio>

int main() try {
  using namespace convolt;
  const DeviceStream stream;
  const auto x = DeviceTensor::from(
      stream, Tensor::from<float>({1, 5, 2, 0, 3, 4, 9, 1, 8, 2, 6, 7, 0, 1, 2, 3}, {1, 1, 4, 4}));

  Operator pool(stream, "max_pool: {kernel: 3, stride: 1}", x.spec(), {.gradients = true});
  const DeviceTensor y(stream, pool.spec("y"));
  const DeviceTensor dx(stream, pool.spec("dx"));
  pool.forward({{"x", x}, {"y", y}});
  pool.backward({{"dy", y}, {"dx", dx}});  // The gradient of half the sum of y's squares.

  for (const Tensor& result : {y.read(stream), dx.read(stream)}) {
    for (const float value : result.values()) std::printf("%g ", value);
    std::puts("");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
