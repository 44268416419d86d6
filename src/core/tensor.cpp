#include "convolt/tensor.hpp"

#include "core/convert.hpp"
#include "core/fail.hpp"
#include "core/host_memory.hpp"
#include "core/pages.hpp"

namespace convolt {
namespace {

Tensor copy_as(const Tensor& source, DType dtype, Layout layout) {
  Tensor copy(source.shape(), dtype, layout);
  claim_pages(copy.data(), copy.bytes());
  convert(source.data(), type_of(source), copy.data(), type_of(copy));
  return copy;
}

}  // namespace

Tensor::Tensor(Shape shape, DType dtype, Layout layout)
    : shape_(std::move(shape)), dtype_(dtype), layout_(layout) {
  data_ = allocate_host(bytes());
}

Tensor Tensor::view(const void* data, Shape shape, DType dtype, Layout layout) {
  if (element_count(shape) > 0 && data == nullptr) {
    fail(ErrorCode::invalid_argument, "a view of shape {} needs memory, but got a null pointer",
         to_string(shape));
  }
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0) {
    fail(ErrorCode::invalid_argument, "a view of {} needs an address that is a multiple of {}",
         name_of(dtype), size_of(dtype));
  }
  Tensor tensor;
  tensor.data_ = {std::shared_ptr<void>(), static_cast<std::byte*>(const_cast<void*>(data))};
  tensor.shape_ = std::move(shape);
  tensor.dtype_ = dtype;
  tensor.layout_ = layout;
  return tensor;
}

Tensor Tensor::clone() const { return copy_as(*this, dtype_, layout_); }

Tensor Tensor::to(DType dtype, Layout layout) const {
  if (dtype != dtype_ || !type_of(*this).lies_as(layout)) return copy_as(*this, dtype, layout);
  Tensor same = *this;
  same.layout_ = layout;
  return same;
}

Tensor Tensor::reshape(Shape shape) const {
  if (element_count(shape) != size()) {
    fail(ErrorCode::invalid_argument, "{} values don't fill the shape {}, which holds {}", size(),
         to_string(shape), element_count(shape));
  }
  Tensor result = to(dtype_, Layout::channels_first);
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::rows(std::int64_t first, std::int64_t count) const {
  if (shape_.empty() || first < 0 || count < 0 || count > shape_[0] - first) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} has no {} rows from row {} on",
         to_string(shape_), count, first);
  }
  Tensor result = *this;
  result.shape_[0] = count;
  if (first > 0) result.data_ = {data_, data_.get() + bytes() / shape_[0] * first};
  return result;
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != dtype_) {
    fail(ErrorCode::invalid_argument, "the tensor holds {}, not {}; convert it with to()",
         name_of(dtype_), name_of(dtype));
  }
}

}  // namespace convolt
