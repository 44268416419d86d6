#include "c/calls.hpp"
#include "core/internals.hpp"
#include "runtime/device_tensors.hpp"
#include "runtime/executor.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

/// One of `target` and `source` is the tensor's memory.
void copy(const DeviceStream& stream, const DeviceTensor& tensor, void* target, const void* source,
          size_t bytes) {
  expect_within_reach(stream, tensor, "the tensor");
  if (bytes != tensor.spec().bytes()) {
    fail(ErrorCode::invalid_argument, "'bytes' is {}; expected {} for a tensor of {}", bytes,
         tensor.spec().bytes(), to_string(tensor.spec()));
  }
  Internals::executor(stream).stream().copy(target, source, bytes);
  stream.synchronize();
}

}  // namespace

convolt_status convolt_tensor_create(convolt_stream* stream, const convolt_spec* spec,
                                     convolt_tensor** tensor) {
  return guarded(__func__,
                 [&] { GIVE(tensor, DeviceTensor(*OBJECT(stream), from_c(*GIVEN(spec)))); });
}

convolt_status convolt_tensor_view(convolt_device* device, void* data, const convolt_spec* spec,
                                   convolt_tensor** tensor) {
  return guarded(__func__, [&] {
    GIVE(tensor, DeviceTensor::view(device_or_host(device), data, from_c(*GIVEN(spec))));
  });
}

convolt_status convolt_tensor_describe(convolt_tensor* tensor, convolt_spec* spec, void** data) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(tensor);
    *GIVEN(spec) = to_c(own->spec());
    if (data != nullptr) *data = own->data();
  });
}

convolt_status convolt_tensor_write(convolt_tensor* tensor, convolt_stream* stream,
                                    const void* values, size_t bytes) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(tensor);
    expect_writable(*own, "the tensor");
    copy(*OBJECT(stream), *own, own->data(), GIVEN(values), bytes);
  });
}

convolt_status convolt_tensor_read(convolt_tensor* tensor, convolt_stream* stream, void* values,
                                   size_t bytes) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(tensor);
    copy(*OBJECT(stream), *own, GIVEN(values), own->data(), bytes);
  });
}
