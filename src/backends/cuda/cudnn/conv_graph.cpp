#include "backends/cuda/cudnn/conv_graph.hpp"

#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {
namespace {

cudnnDataType_t cudnn_type(DType dtype) {
  return dtype == DType::f64    ? CUDNN_DATA_DOUBLE
         : dtype == DType::f16  ? CUDNN_DATA_HALF
         : dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16
                                : CUDNN_DATA_FLOAT;
}

/// cuDNN has no convolution along one axis, so that gets a height of 1.
Ints in_two_axes_or_more(Ints values, std::size_t leading, int64_t filler) {
  if (values.size() == leading + 1) values.insert(values.end() - 1, filler);
  return values;
}

/// Where a tensor lies in a launch.
struct Place {
  bool is_output = false;
  int slot = 0;
  std::size_t offset = 0;
};

class GraphBuilder {
 public:
  Descriptor tensor(const TensorType& type, Place place) {
    places_.push_back(place);
    return describe(type, std::ssize(places_) - 1, false);
  }

  /// A float32 value that passes from one operation to the next without being stored.
  Descriptor virtual_tensor(const TensorType& like) {
    return describe(like.with(DType::f32), next_virtual_id_++, true);
  }

  void add(const Descriptor& operation) { operations_.push_back(operation); }

  void pointwise(cudnnPointwiseMode_t mode, const Descriptor& x,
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
  }

  OperationGraph finish() const {
    return {operations_, [places = places_](const Launch& launch) {
              std::vector<void*> addresses;
              addresses.reserve(places.size());
              for (const Place& place : places) {
                void* operand = (place.is_output ? launch.outputs : launch.inputs)[place.slot];
                addresses.push_back(static_cast<std::byte*>(operand) + place.offset);
              }
              return addresses;
            }};
  }

 private:
  static Descriptor describe(const TensorType& type, int64_t id, bool is_virtual) {
    const Shape shape = in_two_axes_or_more(type.shape, 2, 1);
    Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    return tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(type.dtype))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides_of({type.dtype, shape}))
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{32})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  std::vector<Descriptor> operations_;
  std::vector<Place> places_;
  int64_t next_virtual_id_ = 100;
};

/// cuDNN's names for the parts of one of the three passes.
struct Pass {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name geometry, alpha, beta, first_input, second_input, output;
};

constexpr Pass forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y};

constexpr Pass data_grad{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX};

constexpr Pass weight_grad{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW};

Descriptor geometry_of(const Window& window, DType dtype) {
  const auto each = [&](int64_t WindowAxis::*field) {
    return in_two_axes_or_more(window.each(field), 0, WindowAxis{}.*field);
  };
  Descriptor geometry(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  return geometry
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           cudnn_type(statistics_type(dtype)))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{std::max(window.rank, 2)})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, each(&WindowAxis::before))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, each(&WindowAxis::after))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, each(&WindowAxis::dilation))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, each(&WindowAxis::stride))
      .finalize();
}

void add_product(GraphBuilder& builder, const Problem& problem, const Descriptor& output) {
  const Pass& pass = problem.is(conv_data_grad_op)     ? data_grad
                     : problem.is(conv_weight_grad_op) ? weight_grad
                                                       : forward;
  Descriptor operation(pass.type);
  const DType dtype = problem.output().dtype;
  if (dtype == DType::f64) {
    operation.set(pass.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(pass.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(pass.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(pass.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  builder.add(operation.set(pass.geometry, geometry_of(Convolution::of(problem).window, dtype))
                  .set(pass.first_input, builder.tensor(problem.input(0), {.slot = 0}))
                  .set(pass.second_input, builder.tensor(problem.input(1), {.slot = 1}))
                  .set(pass.output, output)
                  .finalize());
}

/// A value for each channel, shaped so that it broadcasts over `like`.
TensorType by_channel(const TensorType& like) {
  Shape shape(like.rank(), 1);
  shape[1] = like.shape[1];
  return like.with(shape);
}

void add_sums(GraphBuilder& builder, const TensorType& type, const Descriptor& y) {
  const TensorType row = by_channel(type).with(DType::f32);
  Descriptor operation(CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR);
  builder.add(
      operation
          .set(CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_TYPE_GENSTATS_MODE,
               CUDNN_GENSTATS_SUM_SQSUM)
          .set(CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y)
          .set(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC, builder.tensor(row, {true, Conv::sums}))
          .set(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC,
               builder.tensor(row, {true, Conv::sums, row.bytes()}))
          .finalize());
}

}  // namespace

std::optional<OperationGraph> conv_graph(const Problem& problem) {
  const Activation activation = Activation::of(problem.attrs);
  const TensorType& type = problem.output();
  const bool has_sums = problem.output(Conv::sums).present();
  if (!activation.is_none() && activation.kind != Activation::Kind::relu) return {};
  if (has_sums && type.shape[1] % 8 != 0) return {};

  // In the order that cuDNN's precompiled engines expect.
  GraphBuilder builder;
  std::vector<std::pair<cudnnPointwiseMode_t, std::optional<Descriptor>>> steps;
  if (problem.input(Weighted::residual).present()) {
    steps.emplace_back(CUDNN_POINTWISE_ADD, builder.tensor(type, {.slot = Weighted::residual}));
  }
  if (problem.input(Weighted::bias).present()) {
    steps.emplace_back(CUDNN_POINTWISE_ADD,
                       builder.tensor(by_channel(type), {.slot = Weighted::bias}));
  }
  if (!activation.is_none()) steps.emplace_back(CUDNN_POINTWISE_RELU_FWD, std::nullopt);
  if (!steps.empty() && type.dtype == DType::f64) return {};

  const Descriptor y = builder.tensor(type, {.is_output = true});
  Descriptor value = steps.empty() ? y : builder.virtual_tensor(type);
  add_product(builder, problem, value);
  for (const auto& step : steps) {
    const Descriptor next = &step == &steps.back() ? y : builder.virtual_tensor(type);
    builder.pointwise(step.first, value, step.second, next);
    value = next;
  }
  if (has_sums) add_sums(builder, type, y);
  return builder.finish();
}

}  // namespace convolt::cuda
