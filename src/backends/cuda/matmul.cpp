#include "backends/cuda/matmul.hpp"

#include "core/fail.hpp"
#include "ops/nn/activation.hpp"
#include "ops/tensor/batched_product.hpp"

namespace convolt::cuda {
namespace {

using MatrixLayout = Handle<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Operation = Handle<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;

constexpr uint64_t workspace_limit = uint64_t{32} << 20;

cudaDataType_t cublas_type(DType dtype) {
  return dtype == DType::f64    ? CUDA_R_64F
         : dtype == DType::f16  ? CUDA_R_16F
         : dtype == DType::bf16 ? CUDA_R_16BF
                                : CUDA_R_32F;
}

cublasComputeType_t compute_type(DType dtype, const KernelOptions& options) {
  if (dtype == DType::f64)
    return options.tensor_cores ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_64F_PEDANTIC;
  if (!options.tensor_cores) return CUBLAS_COMPUTE_32F_PEDANTIC;
  return dtype == DType::f32 && options.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/// A row-major matrix, which cuBLAS sees as its column-major transpose.
MatrixLayout layout_of(const Problem& problem, int64_t rows, int64_t columns,
                       bool transposed = false) {
  const DType dtype = problem.output().dtype;
  if (transposed) std::swap(rows, columns);
  MatrixLayout layout;
  check(cublasLtMatrixLayoutCreate(Into(layout), cublas_type(dtype), columns, rows, columns),
        "cublasLtMatrixLayoutCreate");
  if (!problem.is(batched_product_op)) return layout;
  const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    check(cublasLtMatrixLayoutSetAttribute(layout.get(), name, &value, sizeof value),
          "cublasLtMatrixLayoutSetAttribute");
  };
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(problem.output().shape[0]));
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, rows * columns);
  return layout;
}

/// C = A B by rows is C' = B' A' by columns, so cuBLAS gets the two inputs the other way round.
class Matmul {
 public:
  Matmul(const Problem& problem, const MatrixProduct& product, const KernelOptions& options)
      : product_(product),
        scalar_type_(statistics_type(problem.output().dtype)),
        compute_type_(compute_type(problem.output().dtype, options)),
        has_bias_(problem.input(Weighted::bias).present()),
        has_relu_(!Activation::of(problem.attrs).is_none()),
        a_(layout_of(problem, product.m, product.k, product.transposed_a)),
        b_(layout_of(problem, product.k, product.n, product.transposed_b)),
        c_(layout_of(problem, product.m, product.n)) {}

  std::vector<cublasLtMatmulHeuristicResult_t> algorithms(cublasLtHandle_t handle,
                                                          int count) const {
    Handle<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
    check(cublasLtMatmulPreferenceCreate(Into(preference)), "cublasLtMatmulPreferenceCreate");
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value),
            "cublasLtMatmulPreferenceSetAttribute");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_limit);
    for (const auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(operand, uint32_t{Launch::alignment});
    }
    // The other ways to split a sum round its parts to the output's type.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    // The heuristics only look at how the bias is aligned.
    const Operation operation = operation_with(reinterpret_cast<const void*>(Launch::alignment));
    std::vector<cublasLtMatmulHeuristicResult_t> results(count);
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle, operation.get(), b_.get(), a_.get(), c_.get(),
                                       c_.get(), preference.get(), count, results.data(), &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
    check(status, "cublasLtMatmulAlgoGetHeuristic");
    results.resize(count);
    std::erase_if(results,
                  [](const auto& result) { return result.state != CUBLAS_STATUS_SUCCESS; });
    return results;
  }

  void run(const cublasLtMatmulHeuristicResult_t& algorithm, const Launch& launch) const {
    CudaStream& stream = CudaStream::of(launch);
    const void* residual = launch.input(Weighted::residual);
    const auto scalar = [this](bool is_one) -> const void* {
      static constexpr float floats[] = {0, 1};
      static constexpr double doubles[] = {0, 1};
      if (scalar_type_ == DType::f64) return &doubles[is_one ? 1 : 0];
      return &floats[is_one ? 1 : 0];
    };
    check(cublasLtMatmul(
              stream.cublas(), operation_with(launch.input(Weighted::bias)).get(), scalar(true),
              launch.input(1), b_.get(), launch.input(0), a_.get(), scalar(residual != nullptr),
              residual != nullptr ? residual : launch.output(), c_.get(), launch.output(), c_.get(),
              &algorithm.algo, launch.scratch, algorithm.workspaceSize, stream.get()),
          "cublasLtMatmul");
  }

 private:
  Operation operation_with(const void* bias) const {
    Operation operation;
    check(cublasLtMatmulDescCreate(Into(operation), compute_type_, cublas_type(scalar_type_)),
          "cublasLtMatmulDescCreate");
    const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
      check(cublasLtMatmulDescSetAttribute(operation.get(), name, &value, sizeof value),
            "cublasLtMatmulDescSetAttribute");
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, product_.transposed_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, product_.transposed_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (has_bias_) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE,
          has_relu_ ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    } else if (has_relu_) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
    }
    return operation;
  }

  MatrixProduct product_;
  DType scalar_type_;
  cublasComputeType_t compute_type_;
  bool has_bias_;
  bool has_relu_;
  MatrixLayout a_;
  MatrixLayout b_;
  MatrixLayout c_;
};

}  // namespace

void check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const ErrorCode code = status == CUBLAS_STATUS_ALLOC_FAILED    ? ErrorCode::out_of_memory
                         : status == CUBLAS_STATUS_NOT_SUPPORTED ? ErrorCode::unsupported
                                                                 : ErrorCode::device;
  fail(code, "{} failed: {}", call, cublasLtGetStatusString(status));
}

std::vector<Candidate> matmul_candidates(const Problem& problem, const MatrixProduct& product,
                                         int count, const KernelOptions& options,
                                         CudaStream& stream) {
  const Activation activation = Activation::of(problem.attrs);
  if (!activation.is_none() && activation.kind != Activation::Kind::relu) return {};
  if (problem.outputs.size() > 1) return {};
  const auto matmul = std::make_shared<Matmul>(problem, product, options);
  std::vector<Candidate> candidates;
  for (const auto& algorithm : matmul->algorithms(stream.cublas(), count)) {
    const Kernel kernel{[=](const Launch& launch) { matmul->run(algorithm, launch); },
                        algorithm.workspaceSize};
    candidates.push_back(ready(fmt::format("cublaslt {}", candidates.size()), kernel));
  }
  return candidates;
}

}  // namespace convolt::cuda
