#pragma once

#include <memory>
#include <string>

#include <vector>
#include "convolt/convolt.h"

namespace convolt {

class Device;
class DeviceStream;
class DeviceTensor;
class Dropout;
class LossScaler;
class Model;
class Network;
class Operator;
class Predictor;
class ShardedTensor;
struct Prediction;

}  // namespace convolt

/// A handle is a number in a table, not an address, and is never given out twice. So a wrong one is
/// found out, and an object outlasts a call on one thread while another destroys its handle.
namespace convolt::capi {

/// What a kind of handle stands for.
template <class Handle>
struct Kind;

#define CONVOLT_KIND(handle, Class)              \
  template <>                                    \
  struct Kind<handle> {                          \
    using Object = Class;                        \
    static constexpr const char* name = #handle; \
  }

CONVOLT_KIND(convolt_device, Device);
CONVOLT_KIND(convolt_stream, DeviceStream);
CONVOLT_KIND(convolt_tensor, DeviceTensor);
CONVOLT_KIND(convolt_operator, Operator);
CONVOLT_KIND(convolt_dropout, Dropout);
CONVOLT_KIND(convolt_scaler, LossScaler);
CONVOLT_KIND(convolt_sharded, ShardedTensor);
CONVOLT_KIND(convolt_model, Model);
CONVOLT_KIND(convolt_network, Network);
CONVOLT_KIND(convolt_predictor, Predictor);
CONVOLT_KIND(convolt_predictions, std::vector<Prediction>);

#undef CONVOLT_KIND

void* add_handle(std::shared_ptr<void> object, const char* kind);
std::shared_ptr<void> find_handle(const void* handle, const char* kind, const char* argument);

/// Throws, naming the argument, unless the handle is alive and of this kind.
template <class Handle>
auto object(Handle* handle, const char* argument) {
  return std::static_pointer_cast<typename Kind<Handle>::Object>(
      find_handle(handle, Kind<Handle>::name, argument));
}

/// Text for the caller, which lasts as long as the handle; with a null one, for ever.
const char* keep_text(const void* handle, std::string text);

/// Throws, naming the argument, if `pointer` is null.
void expect_given(const void* pointer, const char* argument);

/// Sets `*result` to null, and then to a handle of what `make` returns.
template <class Handle, class Make>
void give(Handle** result, const char* argument, const Make& make) {
  expect_given(static_cast<const void*>(result), argument);
  *result = nullptr;
  auto made = std::make_shared<typename Kind<Handle>::Object>(make());
  *result = static_cast<Handle*>(add_handle(std::move(made), Kind<Handle>::name));
}

}  // namespace convolt::capi
