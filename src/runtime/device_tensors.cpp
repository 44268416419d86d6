#include "runtime/device_tensors.hpp"

#include <fmt/format.h>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "core/strides.hpp"
#include "runtime/executor.hpp"

namespace convolt {
namespace {

std::uintptr_t address_of(const DeviceTensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data());
}

}  // namespace

TensorSpec TensorSpec::strided(const Shape& shape, const Shape& strides, DType dtype) {
  if (const auto layout = dense_layout(shape, strides)) return {shape, dtype, *layout};
  fail(ErrorCode::unsupported,
       "a tensor of {} has the strides [{}]; expected a dense one, channels first or channels last",
       to_string(shape), fmt::join(strides, ", "));
}

Shape TensorSpec::strides() const { return strides_of(type_of(*this)); }

bool TensorSpec::matches(const TensorSpec& other) const {
  return dtype == other.dtype && shape == other.shape &&
         (layout == other.layout || type_of(*this).lies_as(other.layout));
}

std::string to_string(const TensorSpec& spec) {
  return fmt::format("{} {}{}", name_of(spec.dtype), to_string(spec.shape),
                     spec.shape.size() < 3                  ? ""
                     : spec.layout == Layout::channels_last ? ", channels last"
                                                            : ", channels first");
}

DeviceTensor::DeviceTensor(Device device, TensorSpec spec, std::shared_ptr<void> data)
    : device_(std::move(device)), spec_(std::move(spec)), data_(std::move(data)) {}

DeviceTensor::DeviceTensor(const DeviceStream& stream, TensorSpec spec)
    : device_(stream.device()), spec_(std::move(spec)) {
  if (spec_.size() > 0) data_ = Internals::executor(stream).zeros(spec_.bytes());
}

DeviceTensor DeviceTensor::from(const DeviceStream& stream, const Tensor& values) {
  DeviceTensor tensor(stream, {values.shape(), values.dtype(), values.layout()});
  tensor.write(stream, values);
  return tensor;
}

DeviceTensor DeviceTensor::view(const Device& device, void* data, TensorSpec spec,
                                const std::shared_ptr<void>& owner) {
  if (spec.size() > 0 && data == nullptr) {
    fail(ErrorCode::invalid_argument, "a view of {} needs memory, but got a null pointer",
         to_string(spec));
  }
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(spec.dtype) != 0) {
    fail(ErrorCode::invalid_argument, "a view of {} starts at {}; expected a multiple of {}",
         to_string(spec), data, size_of(spec.dtype));
  }
  return {device, std::move(spec), std::shared_ptr<void>(owner, data)};
}

DeviceTensor DeviceTensor::read_only() const {
  DeviceTensor same = *this;
  same.is_read_only_ = true;
  return same;
}

Tensor DeviceTensor::read(const DeviceStream& stream) const {
  expect_within_reach(stream, *this, "the tensor");
  return Internals::executor(stream).download(data(), type_of(spec_));
}

void DeviceTensor::write(const DeviceStream& stream, const Tensor& values) const {
  expect_within_reach(stream, *this, "the tensor");
  expect_writable(*this, "the tensor");
  if (values.shape() != shape()) {
    fail(ErrorCode::invalid_argument, "a tensor of {} can't take values of {}", to_string(shape()),
         to_string(values.shape()));
  }
  Internals::executor(stream).upload(data(), values.to(spec_.dtype, spec_.layout));
}

void expect_within_reach(const DeviceStream& stream, const DeviceTensor& tensor,
                         std::string_view name) {
  const Device& own = tensor.device();
  if (own.name() == stream.device().name() || (!own.is_gpu() && !stream.device().is_gpu())) return;
  fail(ErrorCode::invalid_argument, "{} is on {}, but the stream is on {}", name, own.name(),
       stream.device().name());
}

void expect_writable(const DeviceTensor& tensor, std::string_view name) {
  if (tensor.is_read_only())
    fail(ErrorCode::invalid_argument, "{} is read-only; expected one that can be written", name);
}

bool overlap(const DeviceTensor& a, const DeviceTensor& b) {
  return address_of(a) < address_of(b) + b.spec().bytes() &&
         address_of(b) < address_of(a) + a.spec().bytes();
}

}  // namespace convolt
