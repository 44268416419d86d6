#include "ops/nn/upsample.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void resample(Operands& operands) {
  const std::vector<Resampling> axes = Resampling::of(operands.problem());
  const int64_t read = operands.problem().input().extents().positions;
  const int64_t written = operands.problem().output().extents().positions;
  const auto from = operands.input();
  const auto to = operands.output();
  for (int64_t i = 0; i < std::ssize(to); ++i) {
    const auto position = static_cast<int>(i % written);
    const int row = position / axes[2].written();
    gather<double>(axes[0], axes[1], axes[2], row / axes[1].written(), row % axes[1].written(),
                   position % axes[2].written(), [&](int64_t source, double weight) {
                     to[i] += weight * from[i / written * read + source];
                   });
  }
}

void upsample_gradient(Backprop& backprop) {
  backprop.add(upsample_grad_op, backprop.attrs(), {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

Types infer_upsample(const Problem& problem) {
  TensorType y = problem.input();
  const Ints factors = problem.attrs.get<UpsampleSettings>().factors;
  for (std::size_t i = 0; i < factors.size(); ++i) y.shape[2 + i] *= factors[i];
  return {y};
}

OnnxNames upsample_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const auto [factors, linear] = problem.attrs.get<UpsampleSettings>();
  const Tensor scales = Tensor::from(joined({1, 1}, factors), {problem.input().rank()});
  return {onnx.add(
      "Resize", {in[0], "", onnx.constant(scales.to(DType::f32))},
      {{"mode", std::string(linear ? "linear" : "nearest")},
       {"coordinate_transformation_mode", std::string(linear ? "half_pixel" : "asymmetric")},
       {"nearest_mode", std::string("floor")}})};
}

ValueIds build_upsample(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  TensorType y = builder.type(inputs[0]);
  const Ints factors = for_each_axis(keys, "scale", spatial_rank(y.shape));
  for (std::size_t i = 0; i < factors.size(); ++i) {
    y.shape[2 + i] = element_count({y.shape[2 + i], factors[i]});
  }
  if (element_count(without_batch(without_batch(y.shape))) >= int64_t{1} << 30) {
    fail(ErrorCode::invalid_model, "its output would be {}; expected fewer than 2^30 positions",
         to_string(without_batch(y.shape)));
  }
  return builder.add_node(upsample_op, UpsampleSettings{factors, keys.text("mode") == "linear"},
                          inputs);
}

const Key mode_key{.name = "mode",
                   .kind = KeyKind::choice,
                   .fallback = std::string("nearest"),
                   .choices = {"nearest", "linear"}};

const LayerDefs upsample_layers{
    {"upsample", {{"scale", KeyKind::axes, Ints{2}, 1}, mode_key}, build_upsample}};

}  // namespace

const OpDef upsample_op{.name = "upsample",
                        .reference = resample,
                        .gradient = upsample_gradient,
                        .infer = infer_upsample,
                        .onnx = upsample_to_onnx};
const OpDef upsample_grad_op{"upsample_grad", resample};

std::vector<Resampling> Resampling::of(const Problem& problem) {
  const bool backward = problem.is(upsample_grad_op);
  const Shape& small = (backward ? problem.output() : problem.input()).shape;
  const Shape& large = (backward ? problem.input() : problem.output()).shape;
  std::vector<Resampling> axes(5 - small.size());
  for (std::size_t i = 2; i < small.size(); ++i) {
    axes.push_back({static_cast<int>(small[i]), static_cast<int>(large[i] / small[i]),
                    problem.attrs.get<UpsampleSettings>().linear, backward});
  }
  return axes;
}

}  // namespace convolt
