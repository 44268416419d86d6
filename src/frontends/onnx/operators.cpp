#include "frontends/onnx/operators.hpp"

#include <algorithm>
#include <numbers>

#include "ops/nn/activation.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/group_norm.hpp"
#include "ops/nn/pool.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/nn/table.hpp"
#include "ops/nn/upsample.hpp"
#include "ops/tensor/scale.hpp"

namespace convolt {
namespace {

using Name = OnnxWriter::Name;
using Names = std::vector<Name>;
using Rule = Name (*)(OnnxWriter& onnx, const Problem& problem, const Names& in);

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The axes from `first` up to `end`.
Ints axes_between(int64_t first, int64_t end) {
  Ints axes;
  while (first < end) axes.push_back(first++);
  return axes;
}

/// ONNX broadcasts from the last axis, and we do from the first.
Name with_axes(OnnxWriter& onnx, const Name& value, int rank, int wanted) {
  if (rank == wanted) return value;
  return onnx.add("Unsqueeze", {value, onnx.integers(axes_between(rank, wanted))});
}

Name by_channel(OnnxWriter& onnx, const Name& vector, const TensorType& type) {
  return with_axes(onnx, vector, 1, type.rank() - 1);
}

/// A size of 0 keeps the batch.
Name reshaped(OnnxWriter& onnx, const Name& value, const Shape& example) {
  return onnx.add("Reshape", {value, onnx.integers(with_batch(0, example))});
}

Keys window_attrs(const Window& window, const Ints& before, const Ints& after) {
  return {{"kernel_shape", window.each(&WindowAxis::kernel)},
          {"strides", window.each(&WindowAxis::stride)},
          {"pads", joined(before, after)}};
}

Keys conv_attrs(const Convolution& conv) {
  const Window& window = conv.window;
  return window_attrs(window, window.each(&WindowAxis::before), window.each(&WindowAxis::after))
      .set("dilations", window.each(&WindowAxis::dilation))
      .set("group", conv.groups);
}

/// How far the last window reaches beyond the padding. It is negative if it stops short.
int64_t overhang(const WindowAxis& axis) {
  return axis.source(axis.out - 1, axis.kernel - 1) + 1 - axis.in - axis.after;
}

Name conv(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  return onnx.add("Conv", in, conv_attrs(Convolution::of(problem)));
}

Name padded(OnnxWriter& onnx, const Name& x, const Ints& before, const Ints& after, double value) {
  const Ints pads = joined(joined({0, 0}, before), joined({0, 0}, after));
  return onnx.add("Pad", {x, onnx.integers(pads), onnx.scalar(value)});
}

/// ONNX Runtime takes no output padding of a stride or more, so whole strides of it become zeros
/// after the input.
Name conv_transpose(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  const Convolution conv = Convolution::of(problem);
  Ints strides;
  Ints rest;
  for (const WindowAxis& axis : conv.window.axes()) {
    strides.push_back(-overhang(axis) / axis.stride);
    rest.push_back(-overhang(axis) % axis.stride);
  }
  const Ints none(strides.size(), 0);
  const Name x = strides == none ? in[0] : padded(onnx, in[0], none, strides, 0);
  return onnx.add("ConvTranspose", {x, in[1]}, conv_attrs(conv).set("output_padding", rest));
}

/// A pool's window with `ceil` turned into padding, since runtimes differ on ONNX's `ceil_mode`.
struct Pool {
  explicit Pool(const Problem& problem)
      : window(problem.attrs.get<PoolSettings>().window),
        before(window.each(&WindowAxis::before)),
        none(window.rank, 0) {
    for (const WindowAxis& axis : window.axes()) {
      extra.push_back(std::max<int64_t>(overhang(axis), 0));
      after.push_back(axis.after + extra.back());
      is_global = is_global && axis.kernel == axis.in && axis.span() == axis.in &&
                  axis.before + after.back() == 0;
      pads_a_kernel = pads_a_kernel || std::max(axis.before, after.back()) >= axis.kernel;
    }
  }

  Window window;
  Ints before;
  Ints after;  ///< With `extra`.
  Ints extra;
  Ints none;
  bool is_global = true;
  bool pads_a_kernel = false;  ///< Dilation allows this, but ONNX Runtime doesn't.
};

Name max_pool(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  Pool pool(problem);
  if (pool.is_global) return onnx.add("GlobalMaxPool", in);
  Name x = in[0];
  if (pool.pads_a_kernel) {
    x = padded(onnx, x, pool.before, pool.after, -INFINITY);
    pool.before = pool.after = pool.none;
  }
  return onnx.add("MaxPool", {x},
                  window_attrs(pool.window, pool.before, pool.after)
                      .set("dilations", pool.window.each(&WindowAxis::dilation)));
}

Name avg_pool(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  const Pool pool(problem);
  if (pool.is_global) return onnx.add("GlobalAveragePool", in);
  const bool counts = problem.attrs.get<PoolSettings>().count_padding;
  Name mean =
      onnx.add("AveragePool", in,
               window_attrs(pool.window, pool.before, pool.after).set("count_include_pad", counts));
  if (!counts || pool.extra == pool.none) return mean;

  // What hangs over was counted too, so the last windows are scaled back.
  const Window& w = pool.window;
  Tensor factors(w.each(&WindowAxis::out));
  for (int64_t i = 0; i < factors.size(); ++i) {
    const int64_t counted = w.depth.count(i / w.width.out / w.height.out, true) *
                            w.height.count(i / w.width.out % w.height.out, true) *
                            w.width.count(i % w.width.out, true);
    factors.values()[i] = static_cast<float>(w.volume()) / static_cast<float>(counted);
  }
  return onnx.add("Mul", {mean, onnx.constant(factors)});
}

Name gelu(OnnxWriter& onnx, const Name& x) {
  const Name erf = onnx.add("Erf", {onnx.add("Div", {x, onnx.scalar(std::numbers::sqrt2)})});
  const Name twice = onnx.add("Mul", {x, onnx.add("Add", {erf, onnx.scalar(1)})});
  return onnx.add("Mul", {twice, onnx.scalar(0.5)});
}

Name activation(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  using Kind = Activation::Kind;
  const Activation act = Activation::of(problem.attrs);
  switch (act.kind) {
    case Kind::none: break;
    case Kind::relu: return onnx.add("Relu", in);
    case Kind::relu6: return onnx.add("Clip", {in[0], onnx.scalar(0), onnx.scalar(6)});
    case Kind::leaky_relu: return onnx.add("LeakyRelu", in, {{"alpha", act.coefficient}});
    case Kind::elu: return onnx.add("Elu", in, {{"alpha", act.coefficient}});
    case Kind::tanh: return onnx.add("Tanh", in);
    case Kind::sigmoid: return onnx.add("Sigmoid", in);
    case Kind::gelu: return gelu(onnx, in[0]);
    case Kind::silu: return onnx.add("Mul", {in[0], onnx.add("Sigmoid", in)});
  }
  return in[0];
}

/// Each group becomes a channel of an instance norm.
Name group_norm(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  const TensorType& x = problem.input();
  const int64_t groups = problem.attrs.get<GroupNormSettings>().groups;
  const Name normal = onnx.add("InstanceNormalization",
                               {reshaped(onnx, in[0], {groups, -1}),
                                onnx.constant(Tensor::from(std::vector(groups, 1.0F), {groups})),
                                onnx.constant(Tensor({groups}))},
                               {{"epsilon", problem.attrs.get<GroupNormSettings>().eps}});
  const Name scaled =
      onnx.add("Mul", {reshaped(onnx, normal, without_batch(x.shape)), by_channel(onnx, in[1], x)});
  return onnx.add("Add", {scaled, by_channel(onnx, in[2], x)});
}

Name upsample(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  Tensor scales({problem.input().rank()});
  for (int64_t i = 0; i < scales.size(); ++i) {
    const int64_t factor = problem.output().shape[i] / problem.input().shape[i];
    scales.values()[i] = static_cast<float>(factor);
  }
  const bool linear = problem.attrs.get<UpsampleSettings>().linear;
  return onnx.add("Resize", {in[0], "", onnx.constant(scales)},
                  {{"mode", Name(linear ? "linear" : "nearest")},
                   {"coordinate_transformation_mode", Name(linear ? "half_pixel" : "asymmetric")},
                   {"nearest_mode", Name("floor")}});
}

Name pixel_shuffle(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  const int64_t scale = problem.output().shape[3] / problem.input().shape[3];
  return onnx.add("DepthToSpace", {in[0]}, {{"blocksize", scale}, {"mode", Name("CRD")}});
}

Name multiply(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  const int rank = problem.output().rank();
  return onnx.add("Mul", {with_axes(onnx, in[0], problem.input(0).rank(), rank),
                          with_axes(onnx, in[1], problem.input(1).rank(), rank)});
}

Name add(OnnxWriter& onnx, const Problem&, const Names& in) { return onnx.add("Add", in); }

Name add_bias(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  return onnx.add("Add", {in[0], by_channel(onnx, in[1], problem.input())});
}

Name batch_norm(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  return onnx.add("BatchNormalization", in, {{"epsilon", problem.attrs.get<NormSettings>().eps}});
}

Name concat(OnnxWriter& onnx, const Problem&, const Names& in) {
  return onnx.add("Concat", in, {{"axis", int64_t{1}}});
}

/// ONNX has one layout.
Name convert(OnnxWriter&, const Problem&, const Names& in) { return in[0]; }

Name linear(OnnxWriter& onnx, const Problem&, const Names& in) {
  return onnx.add("Gemm", in, {{"transB", true}});
}

Name reshape(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  if (problem.output().rank() == 2) return onnx.add("Flatten", in);
  return reshaped(onnx, in[0], without_batch(problem.output().shape));
}

Name scale(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  return onnx.add("Mul", {in[0], onnx.scalar(problem.attrs.get<ScaleSettings>().factor)});
}

Name softmax(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  return onnx.add(problem.attrs.get<SoftmaxSettings>().log ? "LogSoftmax" : "Softmax", in,
                  {{"axis", problem.attrs.get<SoftmaxSettings>().axis}});
}

/// An embedding, whose features become axis 1; or without indices, a run of a table's rows.
Name take_rows(OnnxWriter& onnx, const Problem& problem, const Names& in) {
  const int rank = problem.input().rank();
  if (problem.input().present()) {
    return onnx.add("Transpose", {onnx.add("Gather", {in[1], in[0]})},
                    {{"perm", joined({0, rank}, axes_between(1, rank))}});
  }
  const int64_t first = problem.attrs.get<RowRange>().first;
  const int64_t count = problem.output().shape[0];
  if (count == problem.input(1).shape[0]) return in[0];
  return onnx.add("Slice", {in[0], onnx.integers({first}), onnx.integers({first + count})});
}

constexpr std::pair<std::string_view, Rule> rules[] = {
    {"activation", activation},
    {"add", add},
    {"add_bias", add_bias},
    {"avg_pool", avg_pool},
    {"batch_norm_inference", batch_norm},
    {"concat", concat},
    {"conv", conv},
    {"conv_data_grad", conv_transpose},
    {"convert", convert},
    {"group_norm", group_norm},
    {"linear", linear},
    {"max_pool", max_pool},
    {"multiply", multiply},
    {"pixel_shuffle", pixel_shuffle},
    {"reshape", reshape},
    {"scale", scale},
    {"softmax", softmax},
    {"take_rows", take_rows},
    {"upsample", upsample},
};

}  // namespace

std::optional<Name> add_to_onnx(OnnxWriter& onnx, const Problem& problem, const Names& inputs) {
  for (const auto& [op, rule] : rules) {
    if (op == problem.op->name) return rule(onnx, problem, inputs);
  }
  return {};
}

}  // namespace convolt
