// Times Convolt's memory-bound operators and cuDNN's on the same GPU memory, and prints a line for
// each: "CASE<tab>LIBRARY<tab>MILLISECONDS". operators.py adds PyTorch's and makes the table.

#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <algorithm>
#include <convolt/convolt.hpp>
#include <cstdio>
#include <functional>
#include <random>

namespace {

using namespace convolt;

const float one = 1;
const float zero = 0;

void check(int status) {
  if (status != 0)
    throw std::runtime_error("a call to CUDA or cuDNN gave " + std::to_string(status));
}

/// The vendors' objects last as long as the process.
class Bench {
 public:
  Bench() {
    check(cudnnCreate(&cudnn_));
    check(cudnnSetStream(cudnn_, native()));
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
  }

  void copy() {
    const TensorSpec spec{images};
    const DeviceTensor x = random(spec);
    const DeviceTensor y(stream_, spec);
    time("copy", "CUDA", [&] {
      check(cudaMemcpyAsync(y.data(), x.data(), spec.bytes(), cudaMemcpyDeviceToDevice, native()));
    });
  }

  void operators(const std::string& tag, DType dtype, Layout layout) {
    const TensorSpec spec{images, dtype, layout};
    for (const auto& [kernel, stride, padding] : {std::array{2, 2, 0}, {3, 2, 1}, {3, 1, 0}}) {
      pooling(tag, spec, "max", kernel, stride, padding);
      pooling(tag, spec, "avg", kernel, stride, padding);
    }
    dropout(tag, spec);
    tanh(tag, spec);
    for (const std::int64_t columns : {10, 1000, 32768}) {
      softmax(tag,
              {{std::min<std::int64_t>(spec.size() / columns, 1 << 22), columns}, dtype, layout});
    }
  }

  void unscale(int count, int size) {
    const DeviceTensor values = random({{size}});
    std::vector<DeviceTensor> gradients;
    for (int i = 0; i < count; ++i) {
      void* memory = gradients.emplace_back(stream_, values.spec()).data();
      check(cudaMemcpyAsync(memory, values.data(), values.spec().bytes(), cudaMemcpyDeviceToDevice,
                            native()));
    }
    LossScaler scaler(stream_, {.initial = 1.001});
    scaler.set_gradients(gradients);
    time("unscale " + std::to_string(count), "Convolt", [&] { scaler.unscale(); });
  }

 private:
  static inline const Shape images{256, 64, 112, 112};

  /// A layer's tensors, and cuDNN's descriptions of x and y.
  struct Tensors {
    DeviceTensor x, y, dx, dy;
    cudnnTensorDescriptor_t in, out;
  };

  cudaStream_t native() const { return static_cast<cudaStream_t>(stream_.native()); }

  /// The median of 11 rounds of 4 calls.
  void time(const std::string& name, const char* library, const std::function<void()>& call) {
    constexpr int calls = 4;
    std::array<float, 11> rounds{};
    for (float& ms : rounds) {
      call();  // Keeps the GPU busy while the host launches the timed ones.
      check(cudaEventRecord(start_, native()));
      for (int i = 0; i < calls; ++i) call();
      check(cudaEventRecord(stop_, native()));
      stream_.synchronize();
      check(cudaEventElapsedTime(&ms, start_, stop_));
    }
    std::ranges::sort(rounds);
    std::printf("%s\t%s\t%g\n", name.c_str(), library, rounds[rounds.size() / 2] / calls);
  }

  /// A stretch of normal values, over and over.
  DeviceTensor random(const TensorSpec& spec) {
    std::vector<float> values(std::min<std::int64_t>(spec.size(), 100'003));
    std::ranges::generate(values, [&] { return std::normal_distribution<float>()(generator_); });
    const Tensor stretch = Tensor::from(values, {std::ssize(values)}).to(spec.dtype);
    DeviceTensor tensor(stream_, spec);
    auto* memory = static_cast<std::byte*>(tensor.data());
    check(cudaMemcpyAsync(memory, stretch.data(), stretch.bytes(), cudaMemcpyDefault, native()));
    for (std::size_t done = stretch.bytes(); done < spec.bytes(); done *= 2) {
      check(cudaMemcpyAsync(memory + done, memory, std::min(done, spec.bytes() - done),
                            cudaMemcpyDefault, native()));
    }
    stream_.synchronize();
    return tensor;
  }

  static cudnnTensorDescriptor_t describe(TensorSpec spec) {
    spec.shape.resize(4, 1);
    cudnnTensorDescriptor_t described = nullptr;
    check(cudnnCreateTensorDescriptor(&described));
    check(cudnnSetTensor4dDescriptor(
        described, spec.layout == Layout::channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
        spec.dtype == DType::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT, spec.shape[0], spec.shape[1],
        spec.shape[2], spec.shape[3]));
    return described;
  }

  /// Times a layer's passes as training runs them, and returns its tensors.
  Tensors ours(const std::string& name, const std::string& layer, const TensorSpec& spec) {
    Operator op(stream_, layer, spec, {.gradients = true, .training = true});
    const TensorSpec& out = op.spec("y");
    Tensors t{random(spec), random(out), random(spec), random(out), describe(spec), describe(out)};
    time(name + " forward", "Convolt", [&] { op.forward({{"x", t.x}, {"y", t.y}}); });
    time(name + " backward", "Convolt", [&] { op.backward({{"dy", t.dy}, {"dx", t.dx}}); });
    return t;
  }

  void pooling(const std::string& tag, const TensorSpec& spec, const std::string& kind, int kernel,
               int stride, int padding) {
    using std::to_string;
    const std::string name = tag + " " + kind + " " + to_string(kernel) + "/" + to_string(stride);
    const Tensors t =
        ours(name,
             kind + "_pool: {kernel: " + to_string(kernel) + ", stride: " + to_string(stride) +
                 ", padding: " + to_string(padding) + "}",
             spec);
    cudnnPoolingDescriptor_t pool = nullptr;
    check(cudnnCreatePoolingDescriptor(&pool));
    check(cudnnSetPooling2dDescriptor(
        pool, kind == "max" ? CUDNN_POOLING_MAX : CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
        CUDNN_NOT_PROPAGATE_NAN, kernel, kernel, padding, padding, stride, stride));
    time(name + " forward", "cuDNN", [&] {
      check(cudnnPoolingForward(cudnn_, pool, &one, t.in, t.x.data(), &zero, t.out, t.y.data()));
    });
    time(name + " backward", "cuDNN", [&] {
      check(cudnnPoolingBackward(cudnn_, pool, &one, t.out, t.y.data(), t.out, t.dy.data(), t.in,
                                 t.x.data(), &zero, t.in, t.dx.data()));
    });
  }

  void dropout(const std::string& tag, const TensorSpec& spec) {
    const Tensors t = ours(tag + " dropout", "dropout: {p: 0.5}", spec);
    std::size_t state_bytes = 0;
    std::size_t mask_bytes = 0;
    check(cudnnDropoutGetStatesSize(cudnn_, &state_bytes));
    check(cudnnDropoutGetReserveSpaceSize(t.in, &mask_bytes));
    const DeviceTensor states(stream_, {{static_cast<std::int64_t>(state_bytes)}, DType::u8});
    const DeviceTensor mask(stream_, {{static_cast<std::int64_t>(mask_bytes)}, DType::u8});
    cudnnDropoutDescriptor_t drop = nullptr;
    check(cudnnCreateDropoutDescriptor(&drop));
    check(cudnnSetDropoutDescriptor(drop, cudnn_, 0.5, states.data(), state_bytes, 0));
    time(tag + " dropout forward", "cuDNN", [&] {
      check(cudnnDropoutForward(cudnn_, drop, t.in, t.x.data(), t.in, t.y.data(), mask.data(),
                                mask_bytes));
    });
    time(tag + " dropout backward", "cuDNN", [&] {
      check(cudnnDropoutBackward(cudnn_, drop, t.in, t.dy.data(), t.in, t.dx.data(), mask.data(),
                                 mask_bytes));
    });
  }

  void tanh(const std::string& tag, const TensorSpec& spec) {
    const Tensors t = ours(tag + " tanh", "tanh", spec);
    cudnnActivationDescriptor_t activation = nullptr;
    check(cudnnCreateActivationDescriptor(&activation));
    check(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_TANH, CUDNN_NOT_PROPAGATE_NAN,
                                       0));
    time(tag + " tanh forward", "cuDNN", [&] {
      check(cudnnActivationForward(cudnn_, activation, &one, t.in, t.x.data(), &zero, t.in,
                                   t.y.data()));
    });
    time(tag + " tanh backward", "cuDNN", [&] {
      check(cudnnActivationBackward(cudnn_, activation, &one, t.in, t.y.data(), t.in, t.dy.data(),
                                    t.in, t.x.data(), &zero, t.in, t.dx.data()));
    });
  }

  void softmax(const std::string& tag, const TensorSpec& spec) {
    const std::string name = tag + " softmax " + std::to_string(spec.shape[1]);
    const Tensors t = ours(name, "softmax", spec);
    constexpr auto accurate = CUDNN_SOFTMAX_ACCURATE;
    constexpr auto by_row = CUDNN_SOFTMAX_MODE_INSTANCE;
    time(name + " forward", "cuDNN", [&] {
      check(cudnnSoftmaxForward(cudnn_, accurate, by_row, &one, t.in, t.x.data(), &zero, t.in,
                                t.y.data()));
    });
    time(name + " backward", "cuDNN", [&] {
      check(cudnnSoftmaxBackward(cudnn_, accurate, by_row, &one, t.in, t.y.data(), t.in,
                                 t.dy.data(), &zero, t.in, t.dx.data()));
    });
  }

  DeviceStream stream_{Device("cuda")};
  std::mt19937 generator_;
  cudnnHandle_t cudnn_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
};

}  // namespace

int main() try {
  Bench bench;
  bench.copy();
  bench.operators("f32", DType::f32, Layout::channels_first);
  bench.operators("f16", DType::f16, Layout::channels_last);
  bench.unscale(100, 1 << 20);
  bench.unscale(10'000, 10'000);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
