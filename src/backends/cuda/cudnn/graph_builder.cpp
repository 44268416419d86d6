#include "backends/cuda/cudnn/graph_builder.hpp"

namespace convolt::cuda {
namespace {

/// Not yet finalised.
Descriptor describe(const TensorType& type, int64_t id) {
  // A strided tensor starts somewhere in a row of another.
  const int64_t alignment = type.is_strided() ? 16 : 32;
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  return tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(type.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, type.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides_of(type))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
}

auto address_in(OperandPlace place, std::size_t offset) {
  return [=](const Launch& launch) -> void* {
    void* operand = place.kind == OperandPlace::Kind::input    ? launch.inputs[place.index]
                    : place.kind == OperandPlace::Kind::output ? launch.outputs[place.index]
                                                               : launch.scratch;
    return static_cast<std::byte*>(operand) + offset;
  };
}

}  // namespace

cudnnDataType_t cudnn_type(DType dtype) {
  return dtype == DType::f64    ? CUDNN_DATA_DOUBLE
         : dtype == DType::f16  ? CUDNN_DATA_HALF
         : dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16
                                : CUDNN_DATA_FLOAT;
}

Descriptor GraphBuilder::stored(const TensorType& type, Address address) {
  addresses_.push_back(std::move(address));
  return describe(type, std::ssize(addresses_) - 1);
}

Descriptor GraphBuilder::tensor(const TensorType& type, OperandPlace place, std::size_t offset) {
  return stored(type, address_in(place, offset)).finalize();
}

Descriptor GraphBuilder::accumulator(const TensorType& like, std::size_t offset) {
  return stored({DType::f32, like.shape, Layout::channels_first},
                address_in(temporary_at(0), offset))
      .set(CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE,
           CUDNN_TENSOR_REORDERING_F16x16)
      .finalize();
}

Descriptor GraphBuilder::virtual_tensor(const TensorType& type) {
  return describe(type, next_virtual_id_++)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
      .finalize();
}

Descriptor GraphBuilder::scalar(float value) {
  return stored({DType::f32, {1, 1, 1, 1}},
                [kept = std::make_shared<float>(value)](const Launch&) { return kept.get(); })
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
      .finalize();
}

Descriptor GraphBuilder::pointwise(cudnnPointwiseMode_t mode, const Descriptor& x,
                                   const std::optional<Descriptor>& other, const Descriptor& y) {
  Descriptor kind(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  kind.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  // Deprecated, but without it the older engines' relu turns a NaN into 0.
  kind.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN);
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kind.finalize())
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
  if (other) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *other);
  add(operation.finalize());
  return y;
}

Descriptor GraphBuilder::product(const Descriptor& a, const Descriptor& b, const Descriptor& y) {
  Descriptor kind(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  kind.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, kind.finalize())
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, y)
          .finalize());
  return y;
}

Descriptor GraphBuilder::sum(const Descriptor& x, const Descriptor& y) {
  Descriptor kind(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  kind.set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
           CUDNN_REDUCE_TENSOR_ADD)
      .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, kind.finalize())
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y)
          .finalize());
  return y;
}

Descriptor GraphBuilder::view(const Descriptor& x, const Descriptor& y) {
  add(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y)
          .finalize());
  return y;
}

OperationGraph GraphBuilder::finish(std::size_t scratch_bytes) const {
  const auto addresses = [all = addresses_](const Launch& launch) {
    std::vector<void*> found;
    found.reserve(all.size());
    for (const Address& address : all) found.push_back(address(launch));
    return found;
  };
  return {operations_, addresses, round_up(scratch_bytes, std::size_t{256})};
}

}  // namespace convolt::cuda
