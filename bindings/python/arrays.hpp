#pragma once

#include <nanobind/ndarray.h>

#include "convolt/frame.hpp"
#include "convolt/tensor.hpp"

namespace convolt::python {

namespace nb = nanobind;

/// A caller's array in host memory, which it keeps alive. Only making and destroying it need the
/// GIL.
class HostArray {
 public:
  /// Takes whatever speaks DLPack or the buffer protocol. `expected` ends the error for all else.
  HostArray(nb::handle object, const std::string& expected);

  /// A view, unless the elements aren't dense.
  Tensor tensor() const;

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

}  // namespace convolt::python
