// Dropout with a fresh mask for each call, its gradient, and a way back to an earlier mask.

#include <convolt/convolt.hpp>
#include <cstdio>

int main() try {
  using namespace convolt;
  const DeviceStream stream;
  const auto ones = DeviceTensor::from(stream, Tensor::from(std::vector<float>(16, 1), {4, 4}));
  const DeviceTensor result(stream, ones.spec());
  const auto show = [&](const char* title) {
    const Tensor values = result.read(stream);
    for (const float value : values.values()) std::printf("%g ", value);
    std::puts(title);
  };

  Dropout dropout(stream, /*rate=*/0.5, /*seed=*/42);
  dropout.forward(ones, result);
  show("first mask");
  dropout.forward(ones, result);
  show("second mask");
  dropout.backward(ones, result);
  show("its gradient");
  dropout.set_position(0);
  dropout.forward(ones, result);
  show("first mask again");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
