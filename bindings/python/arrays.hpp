#pragma once

#include <nanobind/ndarray.h>

#include "convolt/device_tensor.hpp"
#include "convolt/frame.hpp"

namespace convolt::python {

namespace nb = nanobind;

/// A caller's array, which it keeps alive. Only making and destroying it need the GIL.
class CallersArray {
 public:
  /// Takes whatever speaks DLPack or the buffer protocol. `expected` ends the error for all else.
  CallersArray(nb::handle object, const std::string& expected);

  /// "cuda:N", or empty for host memory.
  std::string gpu() const;

  /// Of one in host memory: a view, unless the elements aren't dense.
  Tensor tensor() const;

  /// Of a dense one on that GPU: a view.
  DeviceTensor device_tensor(const Device& device) const;

  /// For height × width, with or without channels after them. It lasts as long as this object.
  Frame frame(bool blue_first);

 private:
  Shape shape() const { return {array_.shape_ptr(), array_.shape_ptr() + array_.ndim()}; }
  Shape strides() const { return {array_.stride_ptr(), array_.stride_ptr() + array_.ndim()}; }

  nb::ndarray<nb::ro> array_;
  DType dtype_ = DType::f32;
  Tensor copy_;
};

/// Shares the elements of a tensor that is channels first. An empty one gives None.
nb::object to_numpy(Tensor tensor);

/// An object with `__dlpack__` that shares the elements of a tensor on a GPU.
nb::object to_dlpack(DeviceTensor tensor);

}  // namespace convolt::python
