#include "ops/tensor/pixel_shuffle.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void reference(Operands& operands) {
  const PixelShuffle shuffle = PixelShuffle::of(operands.problem(), Layout::channels_first);
  const double* from = operands.input().data();
  double* to = operands.output().data();
  for (int64_t n = 0; n < shuffle.large.batch; ++n) {
    for (int64_t i = 0; i < shuffle.example_size(); ++i) shuffle.copy(n, i, from, to);
  }
}

void pixel_shuffle_gradient(Backprop& backprop) {
  backprop.add(pixel_shuffle_grad_op, {}, {backprop.output_gradient()}, {backprop.gradient_for(0)});
}

Types infer_pixel_shuffle(const Problem& problem) {
  const Shape& x = problem.input().shape;
  const int64_t r = problem.attrs.get<PixelShuffleSettings>().scale;
  return {problem.input().with(Shape{x[0], x[1] / (r * r), x[2] * r, x[3] * r})};
}

OnnxNames pixel_shuffle_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const int64_t scale = problem.attrs.get<PixelShuffleSettings>().scale;
  return {onnx.add("DepthToSpace", in, {{"blocksize", scale}, {"mode", std::string("CRD")}})};
}

ValueIds build_pixel_shuffle(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape example = without_batch(builder.type(inputs[0]).shape);
  const int64_t r = keys.integer("scale");
  if (example.size() != 3 || example[0] % (r * r) != 0 || element_count(example) > INT32_MAX) {
    fail(ErrorCode::invalid_model,
         "its input is {}; expected an image of fewer than 2^31 values, whose channels are a "
         "multiple of {}",
         to_string(example), r * r);
  }
  return builder.add_node(pixel_shuffle_op, PixelShuffleSettings{r}, inputs);
}

const LayerDefs pixel_shuffle_layers{
    {"pixel_shuffle", {{"scale", KeyKind::integer, int64_t{2}, 1}}, build_pixel_shuffle}};

}  // namespace

const OpDef pixel_shuffle_op{.name = "pixel_shuffle",
                             .reference = reference,
                             .gradient = pixel_shuffle_gradient,
                             .infer = infer_pixel_shuffle,
                             .onnx = pixel_shuffle_to_onnx};
const OpDef pixel_shuffle_grad_op{"pixel_shuffle_grad", reference};

PixelShuffle PixelShuffle::of(const Problem& problem, Layout layout) {
  const bool backward = problem.is(pixel_shuffle_grad_op);
  const TensorType small = (backward ? problem.output() : problem.input()).with(layout);
  const TensorType large = (backward ? problem.input() : problem.output()).with(layout);
  return {small.extents(), large.extents(), static_cast<uint32_t>(large.shape[3]),
          static_cast<uint32_t>(large.shape[3] / small.shape[3]), backward};
}

}  // namespace convolt
