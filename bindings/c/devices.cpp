#include "c/calls.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

convolt_device_info describe_device(const DeviceInfo& info, const void* owner) {
  return {keep_text(owner, info.name), keep_text(owner, info.description), info.memory_bytes,
          info.available ? 1 : 0};
}

}  // namespace

convolt_status convolt_device_list(convolt_device_info* infos, int capacity, int* count) {
  return guarded(__func__, [&] {
    list(nullptr, Device::list(), ARRAY(infos, capacity), count, describe_device);
  });
}

convolt_status convolt_device_open(const char* name, int threads, convolt_device** device) {
  return guarded(__func__, [&] { GIVE(device, Device(GIVEN(name), {.threads = threads})); });
}

convolt_status convolt_device_describe(convolt_device* device, convolt_device_info* info) {
  return guarded(__func__, [&] { *GIVEN(info) = describe_device(OBJECT(device)->info(), device); });
}

convolt_status convolt_stream_create(convolt_device* device, convolt_stream** stream) {
  return guarded(__func__, [&] { GIVE(stream, DeviceStream(*OBJECT(device))); });
}

convolt_status convolt_stream_adopt(convolt_device* device, void* native, convolt_stream** stream) {
  return guarded(__func__, [&] { GIVE(stream, DeviceStream::adopt(*OBJECT(device), native)); });
}

convolt_status convolt_stream_native(convolt_stream* stream, void** native) {
  return guarded(__func__, [&] { *GIVEN(native) = OBJECT(stream)->native(); });
}

convolt_status convolt_stream_synchronize(convolt_stream* stream) {
  return guarded(__func__, [&] { OBJECT(stream)->synchronize(); });
}

convolt_status convolt_stream_wait_for(convolt_stream* stream, convolt_stream* other) {
  return guarded(__func__, [&] { OBJECT(stream)->wait_for(*OBJECT(other)); });
}
