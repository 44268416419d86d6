#pragma once

#include <map>
#include <memory>
#include <string>

#include "convolt/device_stream.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

/// Everything about a dense tensor but its memory.
struct CONVOLT_API TensorSpec {
  Shape shape;
  DType dtype = DType::f32;
  Layout layout = Layout::channels_first;

  /// The layout in which neighbours lie `strides` elements apart along each axis. Throws
  /// `ErrorCode::unsupported`, naming the strides, if neither does.
  static TensorSpec strided(const Shape& shape, const Shape& strides, DType dtype);

  /// Of all elements: their count, and their bytes.
  std::int64_t size() const { return element_count(shape); }
  std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype); }
  /// How many elements apart neighbours lie along each axis.
  Shape strides() const;

  /// Whether both lay the same elements in the same places. With one channel or one position, the
  /// two layouts do.
  bool matches(const TensorSpec& other) const;
};

/// "f16 8x3x32x32, channels last".
CONVOLT_API std::string to_string(const TensorSpec& spec);

/// A dense array in a device's memory, either owned or a view of the caller's. Copies share their
/// elements. Owned memory is freed with the last copy, on any thread, once work on it has ended.
class CONVOLT_API DeviceTensor {
 public:
  /// Owns memory that `stream` fills with zeros.
  DeviceTensor(const DeviceStream& stream, TensorSpec spec);

  /// Owns a copy of `values`, in their type and layout.
  static DeviceTensor from(const DeviceStream& stream, const Tensor& values);

  /// Views memory that `device` can reach, aligned to an element or more. It must outlive all work
  /// on it; `owner`, if given, is kept for as long as a copy of the view lives.
  static DeviceTensor view(const Device& device, void* data, TensorSpec spec,
                           const std::shared_ptr<void>& owner = {});

  const Device& device() const { return device_; }
  const TensorSpec& spec() const { return spec_; }
  const Shape& shape() const { return spec_.shape; }
  void* data() const { return data_.get(); }  ///< In the memory of `device()`.

  /// The same elements, which Convolt then refuses to write.
  DeviceTensor read_only() const;
  bool is_read_only() const { return is_read_only_; }

  /// The elements after the work on `stream` so far, in this type and layout. Waits.
  Tensor read(const DeviceStream& stream) const;

  /// Replaces the elements by `values`, which have this shape and any type and layout. Waits.
  void write(const DeviceStream& stream, const Tensor& values) const;

 private:
  DeviceTensor(Device device, TensorSpec spec, std::shared_ptr<void> data);

  Device device_;
  TensorSpec spec_;
  std::shared_ptr<void> data_;
  bool is_read_only_ = false;
};

using NamedDeviceTensors = std::map<std::string, DeviceTensor, std::less<>>;

}  // namespace convolt
