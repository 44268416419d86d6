#pragma once

#include <span>
#include <string>

#include "c/handles.hpp"
#include "convolt/device_tensor.hpp"
#include "core/fail.hpp"

// Each passes an argument with its name, for the error.
#define OBJECT(handle) ::convolt::capi::object(handle, #handle)
#define GIVEN(pointer) ::convolt::capi::given(pointer, #pointer)
#define ARRAY(pointer, count) ::convolt::capi::array(pointer, count, #pointer)
#define HOST(tensor) ::convolt::capi::HostView(tensor, #tensor).values
#define GIVE(result, ...) ::convolt::capi::give(result, #result, [&] { return __VA_ARGS__; })

/// What the functions of convolt.h share: errors, and the way between C's types and the library's.
namespace convolt::capi {

/// Keeps the message of the exception in flight for this thread, and returns its status.
convolt_status record_failure(const char* function) noexcept;

template <class Body>
convolt_status guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return CONVOLT_OK;
  } catch (...) {
    return record_failure(function);
  }
}

template <class T>
T* given(T* pointer, const char* argument) {
  expect_given(static_cast<const void*>(pointer), argument);
  return pointer;
}

/// The pointer of an empty one may be null.
template <class T>
std::span<T> array(T* pointer, std::int64_t count, const char* argument) {
  if (count < 0) {
    fail(ErrorCode::invalid_argument, "'{}' has {} entries; expected 0 or more", argument, count);
  }
  return {count > 0 ? given(pointer, argument) : nullptr, static_cast<std::size_t>(count)};
}

/// Fills `infos` as far as it reaches, and counts all of `items`. `owner` keeps their texts.
template <class Info, class Items, class Describe>
void list(const void* owner, const Items& items, std::span<Info> infos, int* count,
          const Describe& describe) {
  *GIVEN(count) = static_cast<int>(items.size());
  for (std::size_t i = 0; i < infos.size() && i < items.size(); ++i) {
    infos[i] = describe(items[i], owner);
  }
}

/// Throws unless `value` is one of C's constants from 0 to `last`.
template <class Enum>
Enum enumerator(int value, Enum last, const char* argument) {
  if (value < 0 || value > static_cast<int>(last)) {
    fail(ErrorCode::invalid_argument, "'{}' is {}; expected one of its constants, 0 to {}",
         argument, value, static_cast<int>(last));
  }
  return static_cast<Enum>(value);
}

inline std::string_view or_empty(const char* text) { return text == nullptr ? "" : text; }

inline Tuning tuning_of(int value) { return enumerator(value, Tuning::full, "tuning"); }

Shape shape_of(const std::int64_t* shape, int rank);
TensorSpec from_c(const convolt_spec& spec);
convolt_spec to_c(const TensorSpec& spec);

/// The host for a null handle.
Device device_or_host(convolt_device* device);

/// A tensor in host memory as the C++ interface takes it, for as long as this object lives.
struct HostView {
  HostView(convolt_tensor* tensor, const char* argument);

  std::shared_ptr<DeviceTensor> owner;
  Tensor values;
};

/// Shares the elements.
DeviceTensor on_host(Tensor values);

}  // namespace convolt::capi
