#pragma once

#include "convolt/device_tensor.hpp"
#include "core/tensor_type.hpp"

namespace convolt {

inline TensorType type_of(const TensorSpec& spec) { return {spec.dtype, spec.shape, spec.layout}; }
inline TensorSpec spec_of(const TensorType& type) { return {type.shape, type.dtype, type.layout}; }

/// Throws, calling the tensor `name`, unless work on `stream` can use it.
void expect_within_reach(const DeviceStream& stream, const DeviceTensor& tensor,
                         std::string_view name);

/// Likewise if it is read-only.
void expect_writable(const DeviceTensor& tensor, std::string_view name);

/// Whether they share a byte.
bool overlap(const DeviceTensor& a, const DeviceTensor& b);

}  // namespace convolt
