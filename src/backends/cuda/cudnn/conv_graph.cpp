#include "backends/cuda/cudnn/conv_graph.hpp"

#include "backends/cuda/cudnn/graph_builder.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {
namespace {

/// cuDNN has no convolution along one axis, so that gets a height of 1.
Ints in_two_axes_or_more(Ints values, std::size_t leading, int64_t filler) {
  if (values.size() == leading + 1) values.insert(values.end() - 1, filler);
  return values;
}

TensorType in_two_axes_or_more(const TensorType& type) {
  if (type.rank() > 3 && type.is_strided()) return type;
  return {type.dtype, in_two_axes_or_more(type.shape, 2, 1)};
}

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
  const auto input = [&](int slot) {
    return builder.tensor(in_two_axes_or_more(problem.input(slot)), input_at(slot));
  };
  Descriptor operation(pass.type);
  const DType dtype = problem.output().dtype;
  if (dtype == DType::f64) {
    operation.set(pass.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(pass.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(pass.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(pass.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  builder.add(operation.set(pass.geometry, geometry_of(Convolution::of(problem).window, dtype))
                  .set(pass.first_input, input(0))
                  .set(pass.second_input, input(1))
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
          .set(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC, builder.tensor(row, output_at(Conv::sums)))
          .set(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC,
               builder.tensor(row, output_at(Conv::sums), row.bytes()))
          .finalize());
}

}  // namespace

std::optional<OperationGraph> conv_graph(const Problem& problem) {
  const Activation activation = Activation::of(problem.attrs);
  const TensorType type = in_two_axes_or_more(problem.output());
  const bool has_sums = problem.output(Conv::sums).present();
  if (!activation.is_none() && activation.kind != Activation::Kind::relu) return {};
  if (has_sums && type.shape[1] % 8 != 0) return {};

  // In the order that cuDNN's precompiled engines expect.
  GraphBuilder builder;
  std::vector<std::pair<cudnnPointwiseMode_t, std::optional<Descriptor>>> steps;
  if (problem.input(Weighted::residual).present()) {
    steps.emplace_back(CUDNN_POINTWISE_ADD, builder.tensor(type, input_at(Weighted::residual)));
  }
  if (problem.input(Weighted::bias).present()) {
    steps.emplace_back(CUDNN_POINTWISE_ADD,
                       builder.tensor(by_channel(type), input_at(Weighted::bias)));
  }
  if (!activation.is_none()) steps.emplace_back(CUDNN_POINTWISE_RELU_FWD, std::nullopt);
  if (!steps.empty() && type.dtype == DType::f64) return {};

  const Descriptor y = builder.tensor(type, output_at(0));
  Descriptor value = steps.empty() ? y : builder.virtual_tensor(type.with(DType::f32));
  add_product(builder, problem, value);
  for (const auto& step : steps) {
    const Descriptor next =
        &step == &steps.back() ? y : builder.virtual_tensor(type.with(DType::f32));
    value = builder.pointwise(step.first, value, step.second, next);
  }
  if (has_sums) add_sums(builder, type, y);
  return builder.finish();
}

}  // namespace convolt::cuda
