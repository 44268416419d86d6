// cuDNN's fused attention. Its forward pass is one operation. Its backward pass has to be spelled
// out, in just the form that its engines recognise.

#include "backends/cuda/cudnn/attention_graph.hpp"

#include "backends/cuda/cudnn/graph_builder.hpp"
#include "backends/cuda/kernel_def.hpp"
#include "ops/nn/attention.hpp"

namespace convolt::cuda {
namespace {

constexpr std::size_t first_version = 91301;

enum Part { query, key, value };

TensorType transposed(TensorType type) {
  type.strides = strides_of(type);
  std::swap(type.shape[2], type.shape[3]);
  std::swap(type.strides[2], type.strides[3]);
  return type;
}

/// All tensors are examples × heads × rows × columns.
class AttentionGraph {
 public:
  explicit AttentionGraph(const Problem& problem)
      : a_(Attention::of(problem)), dtype_(problem.input().dtype) {}

  OperationGraph forward() {
#if CUDNN_VERSION >= 91301
    b_.add(Descriptor(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)
               .set(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, part(query, input_at(0)))
               .set(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, part(key, input_at(0)))
               .set(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, part(value, input_at(0)))
               .set(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, scale())
               .set(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, b_.tensor(heads(1), output_at(0)))
               .set(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC, b_.tensor(floats(1), output_at(1)))
               .finalize());
#endif
    return b_.finish();
  }

  OperationGraph backward() {
    const Descriptor q = part(query, input_at(Attention::qkv));
    const Descriptor keys_across = part(key, input_at(Attention::qkv), true);
    const Descriptor values_across = part(value, input_at(Attention::qkv), true);
    const Descriptor dy = b_.tensor(heads(1), input_at(Attention::dy));
    const Descriptor one = b_.scalar(1);  // In the place of dropout's factors.
    const Descriptor factor = scale();

    const Descriptor y = b_.tensor(heads(1), input_at(Attention::y));
    const Descriptor terms = b_.pointwise(CUDNN_POINTWISE_MUL, dy, y, passing(a_.depth));
    const Descriptor mean_slope = b_.pointwise(CUDNN_POINTWISE_MUL, b_.sum(terms, passing(1)), one,
                                               b_.tensor(floats(1), temporary_at(0)));

    const Descriptor scores = times(b_.product(q, keys_across, passing(a_.tokens)), factor);
    const Descriptor log_sums = b_.tensor(floats(1), input_at(Attention::log_sums));
    const Descriptor weights =
        b_.pointwise(CUDNN_POINTWISE_EXP, minus(scores, log_sums), {}, passing(a_.tokens));
    b_.product(turned(weights), dy, part(value, output_at(0)));

    const Descriptor dweights = times(b_.product(dy, values_across, passing(a_.tokens)), one);
    const Descriptor dscores = times(times(minus(dweights, mean_slope), weights), factor);
    b_.product(turned(dscores), q, part(key, output_at(0)));

    TensorType wide_keys = heads(3);
    wide_keys.dtype = DType::f32;
    const Descriptor keys = b_.view(keys_across, b_.virtual_tensor(wide_keys));
    const std::size_t offset = round_up(floats(1).bytes(), std::size_t{256});
    const Descriptor dq = b_.product(dscores, keys, b_.accumulator(floats(a_.depth), offset));
    b_.pointwise(CUDNN_POINTWISE_IDENTITY, dq, {}, part(query, output_at(0)));
    return b_.finish(offset + floats(a_.depth).bytes());
  }

 private:
  /// The heads of one of `parts` that lie side by side in each token's channels.
  TensorType heads(int64_t parts) const {
    const int64_t pitch = parts * a_.channels();
    return {dtype_,
            {a_.batch, a_.heads, a_.tokens, a_.depth},
            Layout::channels_last,
            {a_.tokens * pitch, a_.depth, pitch, 1}};
  }

  Descriptor part(Part which, OperandPlace qkv, bool across = false) {
    return b_.tensor(across ? transposed(heads(3)) : heads(3), qkv,
                     which * a_.channels() * size_of(dtype_));
  }

  TensorType floats(int64_t columns) const {
    return {DType::f32, {a_.batch, a_.heads, a_.tokens, columns}, Layout::channels_first};
  }

  Descriptor passing(int64_t columns) { return b_.virtual_tensor(floats(columns)); }
  Descriptor scale() { return b_.scalar(static_cast<float>(a_.scale())); }

  // These three take a matrix of tokens × tokens.

  Descriptor times(const Descriptor& x, const Descriptor& other) {
    return b_.pointwise(CUDNN_POINTWISE_MUL, x, other, passing(a_.tokens));
  }

  Descriptor minus(const Descriptor& x, const Descriptor& other) {
    return b_.pointwise(CUDNN_POINTWISE_SUB, x, other, passing(a_.tokens));
  }

  Descriptor turned(const Descriptor& x) {
    return b_.view(x, b_.virtual_tensor(transposed(floats(a_.tokens).with(dtype_))));
  }

  Attention a_;
  DType dtype_;
  GraphBuilder b_;
};

Candidates attention_candidates(const Problem& problem, const KernelOptions& options,
                                CudaStream& stream) {
  const PlanLimits limits{
      .workspace_bytes = std::max(problem.input().bytes(), std::size_t{256} << 20),
      .deterministic = options.deterministic};
  // Each plan takes a second or more to compile, so the first that builds is the only one.
  const Candidates plans = plans_for(attention_graph(problem), limits, "cudnn", stream);
  return {{"cudnn", [plans]() -> std::optional<Kernel> {
             for (const Candidate& plan : plans) {
               if (std::optional<Kernel> kernel = plan.build()) return kernel;
             }
             return {};
           }}};
}

const KernelDefs kernels{{&attention_op, attention_candidates},
                         {&attention_grad_op, attention_candidates}};

}  // namespace

bool has_fused_attention(const Gpu& gpu) {
  return gpu.capability >= 80 &&
         std::min<std::size_t>(CUDNN_VERSION, cudnnGetVersion()) >= first_version;
}

OperationGraph attention_graph(const Problem& problem) {
  AttentionGraph graph(problem);
  return problem.is(attention_op) ? graph.forward() : graph.backward();
}

}  // namespace convolt::cuda
