#include <algorithm>
#include <cstring>

#include "backends/cpu/onednn/call.hpp"
#include "backends/cpu/onednn/kernels.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "ops/nn/linear.hpp"

namespace convolt::cpu {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Role = Argument::Role;

constexpr auto f32 = dnnl::memory::data_type::f32;

/// Of a dense tensor whose axis `channel_axis` lies innermost.
Dims channels_last(const Dims& shape, int channel_axis) {
  Dims strides(shape.size(), 1);
  int64_t stride = shape[channel_axis];
  for (auto axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (axis == channel_axis) continue;
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Desc any_layout(const Dims& shape) { return {shape, f32, dnnl::memory::format_tag::any}; }

/// Version 2 puts a description of the operation between its arguments and the primitive's.
template <class Primitive, class... Hint>
auto describer(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
               const Hint&... hint) {
  return [=](const auto&... arguments) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
    return {engine, arguments..., hint..., attributes};
#else
    return {typename Primitive::desc(arguments...), attributes, engine, hint...};
#endif
  };
}

/// With `blocked`, oneDNN also chooses the activations' layout, at the price of reordering them.
std::optional<Kernel> conv_kernel(const Problem& problem, bool constant_weights, Team team,
                                  bool blocked) {
  const Convolution conv = Convolution::of(problem);
  const bool data_grad = problem.is(conv_data_grad_op);
  const bool weight_grad = problem.is(conv_weight_grad_op);
  // oneDNN (2.6 to 3.12 at least) writes past its scratch memory for these.
  if (weight_grad && !blocked && conv.window.volume() == 1 && conv.weight.shape[1] < 16) return {};
  Dims filters = conv.weight.shape;
  if (conv.groups > 1) {
    filters[0] /= conv.groups;
    filters.insert(filters.begin(), conv.groups);
  }
  // oneDNN takes no negative padding, so it gets a view of the part of x that the windows reach.
  Dims reached = conv.x.shape;
  Dims after = implied_after(conv.window);
  for (std::size_t i = 0; i < after.size(); ++i) {
    reached[2 + i] += std::min<int64_t>(after[i], 0);
    after[i] = std::max<int64_t>(after[i], 0);
  }
  const bool crops = reached != conv.x.shape;
  if (crops && (!blocked || std::ranges::min(reached) < 1)) return {};
  const Desc x(reached, f32, channels_last(conv.x.shape, 1));
  const Desc y(conv.y.shape, f32, channels_last(conv.y.shape, 1));
  const Desc weight(filters, f32, channels_last(filters, conv.groups > 1 ? 2 : 1));

  const auto describe = [&](const dnnl::engine& engine,
                            const dnnl::primitive_attr& attributes) -> dnnl::primitive_desc {
    Dims gaps = conv.window.each(&WindowAxis::dilation);
    for (int64_t& gap : gaps) --gap;
    const auto with_geometry = [&](const auto& make, auto... kind) {
      return make(kind..., dnnl::algorithm::convolution_direct, blocked ? any_layout(reached) : x,
                  any_layout(filters), blocked ? any_layout(conv.y.shape) : y,
                  conv.window.each(&WindowAxis::stride), gaps,
                  conv.window.each(&WindowAxis::before), after);
    };
    auto forward = with_geometry(describer<dnnl::convolution_forward>(engine, attributes),
                                 data_grad || weight_grad ? dnnl::prop_kind::forward_training
                                                          : dnnl::prop_kind::forward_inference);
    if (data_grad) {
      return with_geometry(describer<dnnl::convolution_backward_data>(engine, attributes, forward));
    }
    if (!weight_grad) return forward;
    return with_geometry(
        describer<dnnl::convolution_backward_weights>(engine, attributes, forward));
  };

  const Role weights = constant_weights ? Role::constant : Role::input;
  std::vector<Argument> arguments{{DNNL_ARG_SRC, Role::input, 0, x},
                                  {DNNL_ARG_WEIGHTS, weights, 1, weight},
                                  {DNNL_ARG_DST, Role::output, 0, y}};
  if (data_grad) {
    arguments = {{DNNL_ARG_DIFF_DST, Role::input, 0, y},
                 {DNNL_ARG_WEIGHTS, Role::input, 1, weight},
                 {DNNL_ARG_DIFF_SRC, Role::output, 0, x}};
  } else if (weight_grad) {
    arguments = {{DNNL_ARG_DIFF_DST, Role::input, 0, y},
                 {DNNL_ARG_SRC, Role::input, 1, x},
                 {DNNL_ARG_DIFF_WEIGHTS, Role::output, 0, weight}};
  }
  std::optional<Kernel> kernel = onednn_kernel(problem, team, describe, arguments);
  if (kernel && crops && data_grad) {
    kernel->enqueue = [bytes = conv.x.bytes(), enqueue = kernel->enqueue](const Launch& launch) {
      std::memset(launch.output(), 0, bytes);
      enqueue(launch);
    };
  }
  return kernel;
}

Desc matrix(int64_t rows, int64_t columns, bool transposed) {
  return {{rows, columns}, f32, transposed ? Dims{1, rows} : Dims{columns, 1}};
}

std::optional<Kernel> linear_kernel(const Problem& problem, Team team) {
  const MatrixProduct p = MatrixProduct::of(problem);
  const Desc a = matrix(p.m, p.k, p.transposed_a);
  const Desc b = matrix(p.k, p.n, p.transposed_b);
  const Desc c = matrix(p.m, p.n, false);
  const auto describe = [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
    return describer<dnnl::matmul>(engine, attributes)(a, b, c);
  };
  return onednn_kernel(problem, team, describe,
                       {{DNNL_ARG_SRC, Role::input, 0, a},
                        {DNNL_ARG_WEIGHTS, Role::input, 1, b},
                        {DNNL_ARG_DST, Role::output, 0, c}});
}

}  // namespace

std::vector<Candidate> onednn_conv(const Problem& problem, const KernelOptions& options,
                                   Team team) {
  const auto builder = [&](bool blocked) {
    return [&problem, constant = options.constant_weights, team, blocked] {
      return conv_kernel(problem, constant, team, blocked);
    };
  };
  return {{"onednn", builder(false)}, {"onednn blocked", builder(true)}};
}

std::vector<Candidate> onednn_linear(const Problem& problem, const KernelOptions&, Team team) {
  return {{"onednn", [&problem, team] { return linear_kernel(problem, team); }}};
}

}  // namespace convolt::cpu
