#include "ops/nn/attention.hpp"

#include <algorithm>

#include "ops/definition.hpp"
#include "ops/nn/linear.hpp"

namespace convolt {
namespace {

enum Part { query, key, value };

/// One head of one example, among the doubles of a reference loop.
class Head {
 public:
  /// `index` counts the heads of all examples.
  Head(const Attention& sizes, std::span<const double> qkv, int64_t index)
      : a_(sizes), qkv_(qkv), index_(index) {}

  int64_t in_qkv(Part part, int64_t token, int64_t d) const {
    const int64_t head = (index_ / a_.heads * 3 + part) * a_.heads + index_ % a_.heads;
    return (head * a_.depth + d) * a_.tokens + token;
  }

  int64_t in_y(int64_t token, int64_t d) const {
    return (index_ * a_.depth + d) * a_.tokens + token;
  }

  double at(Part part, int64_t token, int64_t d) const { return qkv_[in_qkv(part, token, d)]; }

  /// Of one query, for each key.
  std::vector<double> scores(int64_t token) const {
    std::vector<double> scores(a_.tokens);
    for (int64_t j = 0; j < a_.tokens; ++j) {
      for (int64_t d = 0; d < a_.depth; ++d) scores[j] += at(query, token, d) * at(key, j, d);
      scores[j] *= a_.scale();
    }
    return scores;
  }

 private:
  Attention a_;
  std::span<const double> qkv_;
  int64_t index_;
};

void attention_forward(Operands& operands) {
  const Attention a = Attention::of(operands.problem());
  const auto y = operands.output(0);
  const auto log_sums = operands.output(1);
  for (int64_t row = 0; row < std::ssize(log_sums); ++row) {
    const Head head(a, operands.input(), row / a.tokens);
    const int64_t i = row % a.tokens;
    const std::vector<double> scores = head.scores(i);
    const double largest = std::ranges::max(scores);
    double sum = 0;
    for (const double score : scores) sum += std::exp(score - largest);
    log_sums[row] = largest + std::log(sum);
    for (int64_t j = 0; j < a.tokens; ++j) {
      const double weight = std::exp(scores[j] - log_sums[row]);
      for (int64_t d = 0; d < a.depth; ++d) y[head.in_y(i, d)] += weight * head.at(value, j, d);
    }
  }
}

void attention_backward(Operands& operands) {
  const Attention a = Attention::of(operands.problem());
  const auto y = operands.input(Attention::y);
  const auto log_sums = operands.input(Attention::log_sums);
  const auto dy = operands.input(Attention::dy);
  const auto dqkv = operands.output();
  for (int64_t row = 0; row < std::ssize(log_sums); ++row) {
    const Head head(a, operands.input(), row / a.tokens);
    const int64_t i = row % a.tokens;
    const std::vector<double> scores = head.scores(i);
    for (int64_t j = 0; j < a.tokens; ++j) {
      const double weight = std::exp(scores[j] - log_sums[row]);
      double dscore = 0;
      for (int64_t d = 0; d < a.depth; ++d)
        dscore += dy[head.in_y(i, d)] * (head.at(value, j, d) - y[head.in_y(i, d)]);
      dscore *= weight * a.scale();
      for (int64_t d = 0; d < a.depth; ++d) {
        dqkv[head.in_qkv(query, i, d)] += dscore * head.at(key, j, d);
        dqkv[head.in_qkv(key, j, d)] += dscore * head.at(query, i, d);
        dqkv[head.in_qkv(value, j, d)] += weight * dy[head.in_y(i, d)];
      }
    }
  }
}

void attention_gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  backprop.add(attention_grad_op, node.attrs,
               {node.input(), node.output(0), node.output(1), backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

template <int Products>
int64_t attention_flops(const Problem& problem) {
  const Attention a = Attention::of(problem);
  return Products * 2 * a.batch * a.channels() * a.tokens * a.tokens;
}

Types infer_attention(const Problem& problem) {
  const Attention a = Attention::of(problem);
  Shape shape = problem.input().shape;
  shape[1] = a.channels();
  return {problem.input().with(shape),
          {statistics_type(problem.input().dtype), {a.batch * a.heads, a.tokens}}};
}

OnnxNames attention_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const Attention a = Attention::of(problem);
  // A size of 0 keeps the batch.
  const auto reshaped = [&](const std::string& x, const Shape& example) {
    return onnx.add("Reshape", {x, onnx.integers(with_batch(0, example))});
  };
  const auto transposed = [&](const std::string& x) {
    return onnx.add("Transpose", {x}, {{"perm", Ints{0, 1, 3, 2}}});
  };
  const OnnxNames parts = onnx.add_with_outputs(
      3, "Split", {reshaped(in[0], {3 * a.heads, a.depth, a.tokens})}, {{"axis", int64_t{1}}});
  const std::string scores = onnx.add(
      "MatMul", {onnx.add("Mul", {transposed(parts[query]), onnx.scalar(a.scale())}), parts[key]});
  const std::string weights = onnx.add("Softmax", {scores}, {{"axis", int64_t{3}}});
  return {reshaped(onnx.add("MatMul", {parts[value], transposed(weights)}),
                   without_batch(problem.output().shape))};
}

ValueIds build_attention(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const int64_t channels = x.shape[1];
  const int64_t heads = keys.integer("heads");
  if (x.rank() < 3) {
    fail(ErrorCode::invalid_model,
         "its input is {}; expected channels and positions, such as 64x197",
         to_string(without_batch(x.shape)));
  }
  if (channels % heads != 0) {
    fail(ErrorCode::invalid_model, "'heads' is {}; expected a divisor of the input's {} channels",
         heads, channels);
  }
  const int64_t tokens = x.extents().positions;
  element_count({heads, tokens, tokens});  // Refuses an absurd size.
  const ValueId qkv = builder.add(
      linear_op, {},
      weighted_inputs(builder, inputs[0], {3 * channels, channels}, keys.flag("qkv_bias"), "qkv."));
  const ValueId mixed = builder.add(attention_op, AttentionSettings{heads}, {qkv});
  return builder.add_node(linear_op, {},
                          weighted_inputs(builder, mixed, {channels, channels}, true, "proj."));
}

const LayerDefs attention_layers{
    {"attention",
     {{"heads", KeyKind::integer, {}, 1}, {"qkv_bias", KeyKind::flag, true}},
     build_attention}};

}  // namespace

const OpDef attention_op{.name = "attention",
                         .reference = attention_forward,
                         .gradient = attention_gradient,
                         .flops = attention_flops<2>,
                         .infer = infer_attention,
                         .onnx = attention_to_onnx};
const OpDef attention_grad_op{"attention_grad", attention_backward, nullptr, attention_flops<5>};

Attention Attention::of(const Problem& problem) {
  const Extents e = problem.input().extents();
  const int64_t heads = problem.attrs.get<AttentionSettings>().heads;
  return {e.batch, heads, e.positions, e.channels / 3 / heads};
}

bool suits_tensor_cores(const Problem& attention) {
  const Attention a = Attention::of(attention);
  // Their grids have an axis for the examples and one for the heads, and they count in 32 bits.
  return size_of(attention.input().dtype) == 2 && a.depth % 8 == 0 && a.depth <= 128 &&
         a.tokens >= 16 && std::max(a.batch, a.heads) < 1 << 16 &&
         attention.input().size() < int64_t{1} << 31;
}

}  // namespace convolt
