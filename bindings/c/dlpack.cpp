#include "c/dlpack.hpp"

#include <algorithm>
#include <array>

#include "c/calls.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

using DL = DLManagedTensor;

/// In the order of DType.
constexpr std::array<DL::ElementType, 8> element_types{{{DL::floating, 16, 1},
                                                        {DL::brain_floating, 16, 1},
                                                        {DL::floating, 32, 1},
                                                        {DL::floating, 64, 1},
                                                        {DL::unsigned_integer, 8, 1},
                                                        {DL::signed_integer, 32, 1},
                                                        {DL::signed_integer, 64, 1},
                                                        {DL::unsigned_integer, 16, 1}}};

int gpu_index(const Device& device) { return std::stoi(device.name().substr(sizeof "cuda")); }

void check_place(const DL& managed, const Device& device) {
  const int type = managed.device_type;
  const bool on_gpu = type == DL::cuda || type == DL::cuda_managed;
  if (!on_gpu && type != DL::cpu && type != DL::cuda_pinned) {
    fail(ErrorCode::unsupported, "the tensor has DLPack's device type {}; expected the CPU or CUDA",
         type);
  }
  if (on_gpu != device.is_gpu() || (on_gpu && managed.device_id != gpu_index(device))) {
    fail(ErrorCode::invalid_argument, "the tensor is on {}, but the device given is {}",
         on_gpu ? fmt::format("cuda:{}", managed.device_id) : "the host", device.name());
  }
}

TensorSpec spec_of(const DL& managed) {
  const auto* found = std::ranges::find(element_types, managed.type);
  if (found == element_types.end()) {
    fail(
        ErrorCode::unsupported,
        "the tensor has DLPack's type code {}, {} bits and {} lanes; expected f16, bf16, f32, f64, "
        "u8, u16, i32 or i64",
        managed.type.code, managed.type.bits, managed.type.lanes);
  }
  const auto dtype = static_cast<DType>(found - element_types.begin());
  const Shape shape = shape_of(managed.shape, managed.rank);
  if (managed.strides == nullptr) return {shape, dtype};
  return TensorSpec::strided(shape, {managed.strides, managed.strides + managed.rank}, dtype);
}

/// Lets go of the caller's tensor, once it has been taken over.
struct Imported {
  Imported() = default;
  Imported(const Imported&) = delete;
  Imported& operator=(const Imported&) = delete;

  ~Imported() {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }

  DL* managed = nullptr;
};

struct Exported {
  DeviceTensor tensor;
  Shape shape;
  Shape strides;
  DL managed{};
};

}  // namespace

convolt_status convolt_tensor_from_dlpack(convolt_device* device, DL* managed,
                                          convolt_tensor** tensor) {
  return guarded(__func__, [&] {
    const auto owner = std::make_shared<Imported>();
    give(tensor, "tensor", [&] {
      const Device place = device_or_host(device);
      check_place(*GIVEN(managed), place);
      auto* base = static_cast<std::byte*>(managed->data);
      return DeviceTensor::view(place, base == nullptr ? base : base + managed->byte_offset,
                                spec_of(*managed), owner);
    });
    owner->managed = managed;
  });
}

convolt_status convolt_tensor_to_dlpack(convolt_tensor* tensor, DL** managed) {
  return guarded(__func__, [&] {
    *GIVEN(managed) = nullptr;
    const DeviceTensor source = *OBJECT(tensor);
    const bool on_gpu = source.device().is_gpu();
    auto kept =
        std::make_unique<Exported>(Exported{source, source.shape(), source.spec().strides()});
    kept->managed = {.data = source.data(),
                     .device_type = on_gpu ? DL::cuda : DL::cpu,
                     .device_id = on_gpu ? gpu_index(source.device()) : 0,
                     .rank = static_cast<std::int32_t>(kept->shape.size()),
                     .type = element_types.at(static_cast<std::size_t>(source.spec().dtype)),
                     .shape = kept->shape.data(),
                     .strides = kept->strides.data(),
                     .context = kept.get(),
                     .deleter = [](DL* self) { delete static_cast<Exported*>(self->context); }};
    *managed = &kept.release()->managed;
  });
}
