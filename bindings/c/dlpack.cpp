#include "c/dlpack.hpp"

#include <algorithm>
#include <array>

#include "c/calls.hpp"
#include "core/strides.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

using DL = DLTensor;

/// In the order of DType.
constexpr std::array<DL::ElementType, 8> element_types{{{DL::floating, 16, 1},
                                                        {DL::brain_floating, 16, 1},
                                                        {DL::floating, 32, 1},
                                                        {DL::floating, 64, 1},
                                                        {DL::unsigned_integer, 8, 1},
                                                        {DL::signed_integer, 32, 1},
                                                        {DL::signed_integer, 64, 1},
                                                        {DL::unsigned_integer, 16, 1}}};

void check_place(const DL& given, const Device& device) {
  const int type = given.device_type;
  const bool on_gpu = type == DL::cuda || type == DL::cuda_managed;
  if (!on_gpu && type != DL::cpu && type != DL::cuda_pinned) {
    fail(ErrorCode::unsupported, "the tensor has DLPack's device type {}; expected the CPU or CUDA",
         type);
  }
  if (on_gpu != device.is_gpu() || (on_gpu && given.device_id != device.index())) {
    fail(ErrorCode::invalid_argument, "the tensor is on {}, but the device given is {}",
         on_gpu ? fmt::format("cuda:{}", given.device_id) : "the host", device.name());
  }
}

DType dtype_in(const DL& given) {
  const auto* found = std::ranges::find(element_types, given.type);
  if (found == element_types.end()) {
    fail(
        ErrorCode::unsupported,
        "the tensor has DLPack's type code {}, {} bits and {} lanes; expected f16, bf16, f32, f64, "
        "u8, u16, i32 or i64",
        given.type.code, given.type.bits, given.type.lanes);
  }
  return static_cast<DType>(found - element_types.begin());
}

/// A view that keeps `owner`. Under `may_copy`, host memory that isn't dense gives a read-only
/// copy.
DeviceTensor imported(const DL& given, convolt_device* device, const std::shared_ptr<void>& owner,
                      bool may_copy) {
  const Device place = device_or_host(device);
  check_place(given, place);
  auto* data = static_cast<std::byte*>(given.data);
  if (data != nullptr) data += given.byte_offset;
  const DType dtype = dtype_in(given);
  const Shape shape = shape_of(given.shape, given.rank);
  if (given.strides == nullptr) return DeviceTensor::view(place, data, {shape, dtype}, owner);
  const Shape strides(given.strides, given.strides + given.rank);
  if (may_copy && !place.is_gpu() && !dense_layout(shape, strides))
    return on_host(Tensor::strided(data, shape, strides, dtype)).read_only();
  return DeviceTensor::view(place, data, TensorSpec::strided(shape, strides, dtype), owner);
}

/// Lets go of the caller's tensor, once it has been taken over.
template <class Managed>
struct Imported {
  Imported() = default;
  Imported(const Imported&) = delete;
  Imported& operator=(const Imported&) = delete;

  ~Imported() {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }

  Managed* managed = nullptr;
};

/// Keeps the elements alive until the result's deleter is called.
template <class Managed>
Managed* exported(const DeviceTensor& source) {
  struct Kept {
    DeviceTensor tensor;
    Shape shape;
    Shape strides;
    Managed managed{};
  };
  const bool on_gpu = source.device().is_gpu();
  auto kept = std::make_unique<Kept>(Kept{source, source.shape(), source.spec().strides()});
  kept->managed.tensor = {.data = source.data(),
                          .device_type = on_gpu ? DL::cuda : DL::cpu,
                          .device_id = source.device().index(),
                          .rank = static_cast<std::int32_t>(kept->shape.size()),
                          .type = element_types.at(static_cast<std::size_t>(source.spec().dtype)),
                          .shape = kept->shape.data(),
                          .strides = kept->strides.data()};
  kept->managed.context = kept.get();
  kept->managed.deleter = [](Managed* self) { delete static_cast<Kept*>(self->context); };
  return &kept.release()->managed;
}

}  // namespace

convolt_status convolt_tensor_from_dlpack(convolt_device* device, DLManagedTensor* managed,
                                          convolt_tensor** tensor) {
  return guarded(__func__, [&] {
    const auto owner = std::make_shared<Imported<DLManagedTensor>>();
    GIVE(tensor, imported(GIVEN(managed)->tensor, device, owner, false));
    owner->managed = managed;
  });
}

convolt_status convolt_tensor_from_dlpack_versioned(convolt_device* device,
                                                    DLManagedTensorVersioned* managed,
                                                    convolt_tensor** tensor) {
  return guarded(__func__, [&] {
    const auto owner = std::make_shared<Imported<DLManagedTensorVersioned>>();
    give(tensor, "tensor", [&] {
      if (GIVEN(managed)->major_version != 1) {
        fail(ErrorCode::unsupported, "the tensor has DLPack's version {}; expected 1",
             managed->major_version);
      }
      const DeviceTensor result = imported(managed->tensor, device, owner, true);
      const bool is_read_only = (managed->flags & DLManagedTensorVersioned::read_only) != 0;
      return is_read_only ? result.read_only() : result;
    });
    owner->managed = managed;
  });
}

convolt_status convolt_tensor_to_dlpack(convolt_tensor* tensor, DLManagedTensor** managed) {
  return guarded(__func__, [&] {
    *GIVEN(managed) = nullptr;
    const DeviceTensor source = *OBJECT(tensor);
    if (source.is_read_only()) {
      fail(ErrorCode::unsupported,
           "the tensor is read-only, which only convolt_tensor_to_dlpack_versioned can pass on");
    }
    *managed = exported<DLManagedTensor>(source);
  });
}

convolt_status convolt_tensor_to_dlpack_versioned(convolt_tensor* tensor,
                                                  DLManagedTensorVersioned** managed) {
  return guarded(__func__, [&] {
    *GIVEN(managed) = nullptr;
    const DeviceTensor source = *OBJECT(tensor);
    *managed = exported<DLManagedTensorVersioned>(source);
    (*managed)->major_version = 1;
    (*managed)->flags = source.is_read_only() ? DLManagedTensorVersioned::read_only : 0;
  });
}
