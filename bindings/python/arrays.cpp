#include "arrays.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>

namespace convolt::python {
namespace {

using nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype element(dtype_code code, std::uint8_t bits) {
  return {static_cast<std::uint8_t>(code), bits, 1};
}

/// In the order of DType.
constexpr std::array elements{element(dtype_code::Float, 16), element(dtype_code::Bfloat, 16),
                              element(dtype_code::Float, 32), element(dtype_code::Float, 64),
                              element(dtype_code::UInt, 8),   element(dtype_code::Int, 32),
                              element(dtype_code::Int, 64),   element(dtype_code::UInt, 16)};

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

/// The tensor is channels first.
template <class Framework, class AnyTensor>
nb::object shared(AnyTensor tensor, DType dtype, int device_type, int device_index) {
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  auto* kept = new AnyTensor(std::move(tensor));
  const nb::capsule owner(kept, [](void* self) noexcept { delete static_cast<AnyTensor*>(self); });
  return nb::ndarray<Framework>(kept->data(), shape.size(), shape.data(), owner, nullptr,
                                elements.at(static_cast<std::size_t>(dtype)), device_type,
                                device_index)
      .cast();
}

}  // namespace

CallersArray::CallersArray(nb::handle object, const std::string& expected) {
  const auto got = [&] { return fmt::format("got a {}", nb::inst_name(object).c_str()); };
  if (object.is_none() || !nb::try_cast(object, array_, false))
    refuse(fmt::format("{} that can't be read as an array; expected {}", got(), expected));
  if (gpu().empty() && array_.device_type() != nb::device::cpu::value &&
      array_.device_type() != nb::device::cuda_host::value)
    refuse(got() + " on another kind of device; expected one on the host or on an NVIDIA GPU");
  const auto* found = std::ranges::find(elements, array_.dtype());
  if (found == elements.end())
    refuse(fmt::format("{} with another type of elements; expected {}", got(), expected));
  dtype_ = static_cast<DType>(found - elements.begin());
}

std::string CallersArray::gpu() const {
  const bool is_cuda = array_.device_type() == nb::device::cuda::value ||
                       array_.device_type() == nb::device::cuda_managed::value;
  return is_cuda ? fmt::format("cuda:{}", array_.device_id()) : "";
}

Tensor CallersArray::tensor() const {
  if (!gpu().empty()) refuse(fmt::format("got an array on {}; expected one in host memory", gpu()));
  return Tensor::strided(array_.data(), shape(), strides(), dtype_);
}

DeviceTensor CallersArray::device_tensor(const Device& device) const {
  if (gpu() != device.name()) {
    refuse(fmt::format("got an array on {}, but the model is on {}",
                       gpu().empty() ? "the host" : gpu(), device.name()));
  }
  return DeviceTensor::view(device, const_cast<void*>(array_.data()),
                            TensorSpec::strided(shape(), strides(), dtype_))
      .read_only();
}

Frame CallersArray::frame(bool blue_first) {
  const Shape sizes = shape();
  if (sizes.size() < 2 || sizes.size() > 3 || std::ranges::max(sizes) > INT_MAX ||
      (sizes.size() == 3 && sizes[2] > 4)) {
    refuse(
        fmt::format("the image has the shape {}; expected height x width, or height x width x 1 "
                    "to 4 channels. Give several images as a list",
                    to_string(sizes)));
  }
  if (dtype_ != DType::u8 && dtype_ != DType::u16) {
    refuse(
        fmt::format("the image is {}; expected uint8 or uint16. To pass values as they are, "
                    "use run",
                    name_of(dtype_)));
  }
  Frame frame{.data = array_.data(),
              .width = static_cast<int>(sizes[1]),
              .height = static_cast<int>(sizes[0]),
              .order = pixel_order(sizes.size() == 3 ? sizes[2] : 1, blue_first),
              .dtype = dtype_};
  // NumPy's views can repeat pixels, by a stride of 0 or by rows that overlap, and a frame can't.
  const Shape steps = strides();
  bool repeats =
      sizes[0] > 1 && steps[1] > 0 && steps[1] <= 4 && std::abs(steps[0]) < sizes[1] * steps[1];
  for (std::size_t i = 0; i < sizes.size(); ++i) repeats |= sizes[i] > 1 && steps[i] == 0;
  if (repeats) {
    if (!gpu().empty()) refuse("the image repeats its elements, by its strides; give a copy of it");
    copy_ = tensor().to(dtype_);
    frame.data = copy_.data();
    return frame;
  }
  const auto bytes = static_cast<std::int64_t>(size_of(dtype_));
  frame.row_stride = steps[0] * bytes;
  frame.pixel_stride = steps[1] * bytes;
  frame.channel_stride = sizes.size() == 3 ? steps[2] * bytes : 0;
  return frame;
}

nb::object to_numpy(Tensor tensor) {
  if (tensor.empty()) return nb::none();
  const DType dtype = tensor.dtype();
  return shared<nb::numpy>(std::move(tensor), dtype, nb::device::cpu::value, 0);
}

nb::object to_dlpack(DeviceTensor tensor) {
  const DType dtype = tensor.spec().dtype;
  const int index = tensor.device().index();
  return shared<nb::array_api>(std::move(tensor), dtype, nb::device::cuda::value, index);
}

}  // namespace convolt::python
