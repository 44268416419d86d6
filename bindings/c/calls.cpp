#include "c/calls.hpp"

#include <algorithm>
#include <array>

namespace convolt::capi {
namespace {

// The constants of convolt.h follow the enumerations' order.
static_assert(CONVOLT_INTERNAL_ERROR == static_cast<int>(ErrorCode::internal) + 1);
static_assert(CONVOLT_F32 == static_cast<int>(DType::f32));
static_assert(CONVOLT_U16 == static_cast<int>(DType::u16));
static_assert(CONVOLT_CHANNELS_LAST == static_cast<int>(Layout::channels_last));
static_assert(CONVOLT_TUNING_FULL == static_cast<int>(Tuning::full));

// Of a fixed size, so that a lack of memory can be reported too.
thread_local std::array<char, 4096> message{};

convolt_status record(convolt_status status, const char* function, const char* text) {
  std::snprintf(message.data(), message.size(), "%s: %s", function, text);
  return status;
}

const Device& host() {
  static const auto* const device = new Device("cpu");  // Outlives finalisers that run at exit.
  return *device;
}

}  // namespace

convolt_status record_failure(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(static_cast<int>(error.code()) + 1, function, error.what());
  } catch (const std::bad_alloc&) {
    return record(CONVOLT_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return record(CONVOLT_INTERNAL_ERROR, function, error.what());
  } catch (...) {
    return record(CONVOLT_INTERNAL_ERROR, function, "an unknown exception");
  }
}

Shape shape_of(const std::int64_t* shape, int rank) {
  if (rank < 0 || rank > CONVOLT_MAX_RANK) {
    fail(ErrorCode::invalid_argument, "the rank is {}; expected 0 to {}", rank,
         int{CONVOLT_MAX_RANK});
  }
  const std::span sizes = ARRAY(shape, rank);
  Shape result(sizes.begin(), sizes.end());
  element_count(result);
  return result;
}

TensorSpec from_c(const convolt_spec& spec) {
  return {shape_of(spec.shape, spec.rank), enumerator(spec.dtype, DType::u16, "dtype"),
          enumerator(spec.layout, Layout::channels_last, "layout")};
}

convolt_spec to_c(const TensorSpec& spec) {
  if (spec.shape.size() > CONVOLT_MAX_RANK) {
    fail(ErrorCode::unsupported, "{} has too many axes for a convolt_spec", to_string(spec.shape));
  }
  convolt_spec result{static_cast<int>(spec.dtype), static_cast<int>(spec.layout),
                      static_cast<int>(spec.shape.size())};
  std::ranges::copy(spec.shape, result.shape);
  return result;
}

Device device_or_host(convolt_device* device) {
  return device == nullptr ? host() : *OBJECT(device);
}

HostView::HostView(convolt_tensor* tensor, const char* argument) : owner(object(tensor, argument)) {
  if (owner->device().is_gpu()) {
    fail(ErrorCode::invalid_argument, "'{}' is on {}; expected a tensor in host memory", argument,
         owner->device().name());
  }
  const TensorSpec& spec = owner->spec();
  values = Tensor::view(owner->data(), spec.shape, spec.dtype, spec.layout);
}

DeviceTensor on_host(Tensor values) {
  const auto owner = std::make_shared<Tensor>(std::move(values));
  return DeviceTensor::view(host(), owner->data(),
                            {owner->shape(), owner->dtype(), owner->layout()}, owner);
}

}  // namespace convolt::capi

const char* convolt_version() { return CONVOLT_VERSION; }

const char* convolt_error_message() { return convolt::capi::message.data(); }
