#include "ops/formula/reshaping.hpp"

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

/// The type and the batch are those of this input.
template <int Slot>
Types infer_reshaping(const Problem& problem) {
  const TensorType& like = problem.input(Slot);
  return {like.with(with_batch(like.shape[0], problem.attrs.get<ResultShape>().example))};
}

void check_indices(const Specialization& lowering) {
  const int digits = lowering.dtype == DType::bf16 ? 8 : lowering.dtype == DType::f16 ? 11 : 24;
  const int64_t count = lowering.node.attrs.get<ResultShape>().index_count;
  if (count <= int64_t{1} << digits) return;
  fail(ErrorCode::invalid_model, "it gives indices up to {}, but {} counts only to {}{}", count - 1,
       name_of(lowering.dtype), 1 << digits, digits < 24 ? "; use the precision f32" : "");
}

void drop_input(const Specialization& lowering) { lowering.node.inputs.resize(1); }

OnnxNames reduce_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const OnnxNames terms = formula_to_onnx(onnx, problem, in);
  const Ints axes = summed_axes(problem.output(), domain_of(problem));
  return axes.empty() ? terms : OnnxNames{onnx.add("ReduceSum", {terms[0], onnx.integers(axes)})};
}

OnnxNames expand_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const Shape example = problem.attrs.get<ResultShape>().example;
  return {onnx.add("Expand", {in[0], onnx.integers(with_batch(1, example))})};
}

OnnxNames for_each_example_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("Expand", {in[0], onnx.batch_shape(problem.attrs.get<ResultShape>().example)})};
}

}  // namespace

const OpDef reduce_op{.name = "reduce",
                      .reference = evaluate_formula,
                      .gradient = differentiate_formula,
                      .infer = infer_reshaping<0>,
                      .specialize = check_indices,
                      .onnx = reduce_to_onnx,
                      .formula = own_formula};
const OpDef expand_op{.name = "expand",
                      .reference = evaluate_formula,
                      .gradient = differentiate_formula,
                      .infer = infer_reshaping<0>,
                      .onnx = expand_to_onnx,
                      .formula = own_formula};
const OpDef for_each_example_op{.name = "for_each_example",
                                .reference = evaluate_formula,
                                .gradient = differentiate_formula,
                                .infer = infer_reshaping<1>,
                                .specialize = drop_input,
                                .onnx = for_each_example_to_onnx,
                                .formula = own_formula};

Formula repetition() { return {"expand", {{Primitive::input}}, {0}}; }

}  // namespace convolt
