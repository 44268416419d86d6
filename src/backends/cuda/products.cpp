// The operators that multiply. Each can be served by cuDNN, cuBLASLt or one of our kernels, with
// its epilogue inside or as a kernel after it, and only timing can tell which is the fastest.

#include <algorithm>

#include "backends/cuda/cudnn/conv.hpp"
#include "backends/cuda/gathered_windows.hpp"
#include "backends/cuda/generated/depthwise.hpp"
#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "backends/cuda/kernels/narrow/narrow.hpp"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/matmul.hpp"
#include "backends/cuda/offered_plans.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/expand_depthwise.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/product_pair.hpp"
#include "ops/tensor/batched_product.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {
namespace {

/// The direct kernel is the best guess for a tiny product. Above this, it isn't worth timing.
constexpr int64_t small_flops = 100'000'000;

bool is_conv(const Problem& problem) { return problem.attrs.has<ConvSettings>(); }

/// A convolution that reads each pixel by itself is a matrix product.
std::optional<MatrixProduct> as_matrices(const Problem& problem) {
  if (problem.is(batched_product_op)) return BatchedProduct::matrices(problem);
  if (!is_conv(problem)) return MatrixProduct::of(problem);
  const Convolution conv = Convolution::of(problem);
  if (!conv.is_matrix_product()) return {};
  const int64_t rows = conv.x.extents().rows();
  const int64_t in = conv.x.shape[1];
  const int64_t out = conv.y.shape[1];
  if (problem.is(conv_data_grad_op)) return MatrixProduct{rows, in, out};
  if (problem.is(conv_weight_grad_op)) return MatrixProduct{out, in, rows, true};
  return MatrixProduct{rows, out, in, false, true};
}

/// `count` is how many of each library's kernels to offer.
Candidates from_vendors(const Problem& problem, int count, const KernelOptions& options,
                        CudaStream& stream) {
  Candidates candidates;
  if (is_conv(problem)) {
    candidates = joined({cudnn_candidates(problem, count, options, stream),
                         on_gathered_windows(problem, std::min(count, 4), options, stream)});
  }
  if (const auto product = as_matrices(problem)) {
    candidates = joined(
        {candidates, matmul_candidates(problem, *product, std::min(count, 8), options, stream)});
  }
  return candidates;
}

Kernel direct_kernel(const Problem& problem, const Gpu& gpu) {
  Kernel kernel =
      is_conv(problem) ? direct_conv_kernel(problem, gpu) : direct_linear_kernel(problem, gpu);
  if (!problem.output(Conv::sums).present()) return kernel;
  return in_turn(kernel, conv_sums_kernel(problem, gpu));
}

/// The bare product of a problem that has an epilogue or sums, and the kernel that adds those.
struct Parts {
  Problem product;
  std::function<Kernel()> rest;  ///< It may have to be compiled.
};

std::optional<Parts> parts_of(const Problem& problem, const Gpu& gpu) {
  const bool has_sums = problem.output(Conv::sums).present();
  const bool has_offsets = problem.inputs.size() > 2;
  if (!has_sums && !has_offsets && Activation::of(problem.attrs).is_none()) return {};
  Problem product{problem.op,
                  is_conv(problem) ? Attrs(Convolution::of(problem).settings()) : Attrs{},
                  {problem.input(0), problem.input(1)},
                  {problem.output()}};
  return Parts{product, [=, made = std::make_shared<std::optional<Kernel>>()] {
                 if (!*made) *made = (has_sums ? conv_sums_kernel : epilogue_kernel)(problem, gpu);
                 return **made;
               }};
}

/// Our kernels for the shapes that the libraries serve badly.
Candidates specialists(const Problem& problem, const KernelOptions& options, const Gpu& gpu) {
  if (problem.output().dtype == DType::f64) return {};
  Candidates pointwise = options.tensor_cores && as_matrices(problem)
                             ? activated_product_candidates(problem, gpu)
                             : Candidates{};
  if (!is_conv(problem)) return pointwise;
  if (is_depthwise_pass(problem))
    return joined(
        {depthwise_3x3_candidates(problem, gpu), generated_candidates(problem, options, gpu)});
  const auto narrow =
      problem.is(conv_weight_grad_op) ? narrow_weight_grad_candidates : narrow_conv_candidates;
  return joined({few_channels_candidates(problem, gpu),
                 options.tensor_cores ? narrow(problem, gpu) : Candidates{}, pointwise});
}

/// Whether they are the better guess when nothing is timed.
bool favours_specialists(const Problem& problem) {
  if (!is_conv(problem)) return false;
  const Convolution conv = Convolution::of(problem);
  return conv.weight.shape[1] <= 32 && conv.window.volume() > 1;
}

/// Whether a quick search can spare itself the libraries, given a specialist. Their depthwise
/// kernels are seldom as fast. Nor is a product and a pass for its activation, where memory bounds
/// both.
bool leaves_vendors_no_chance(const Problem& problem) {
  if (is_depthwise_pass(problem)) return size_of(problem.output().dtype) == 2;
  const bool is_light = problem.flops() < 100 * static_cast<int64_t>(problem.output().bytes());
  return is_light && is_large(problem.output()) && !Activation::of(problem.attrs).is_clamp();
}

Candidates product_candidates(const Problem& problem, const KernelOptions& options,
                              CudaStream& stream) {
  const Gpu& gpu = stream.gpu();
  const bool tunes = options.tuning != Tuning::off;
  const Candidate direct = ready("direct", direct_kernel(problem, gpu));
  if (is_tiny_product(problem) && !tunes) return {direct};

  // Without tuning a few are still needed, since a plan may turn out not to build.
  const int count = options.tuning == Tuning::full ? 32 : tunes ? 12 : 6;
  Candidates own = specialists(problem, options, gpu);
  const bool offers_direct = problem.flops() <= small_flops || !tunes || options.workspace_limit;
  if (options.tuning == Tuning::quick && !own.empty() && leaves_vendors_no_chance(problem))
    return offers_direct ? joined({own, {direct}}) : own;
  Candidates vendors;
  if (const std::optional<Parts> parts = parts_of(problem, gpu)) {
    const auto in_two = [&](const Candidates& products) {
      return wrapped(products, " + epilogue", [rest = parts->rest](const Kernel& product) {
        return chained({{product, {input_at(0), input_at(1)}, {output_at(0)}}, {rest()}});
      });
    };
    if (own.empty()) own = in_two(specialists(parts->product, options, gpu));
    // A fused plan may also be twenty times slower than the pair, so it has to be timed.
    vendors = joined({in_two(from_vendors(parts->product, count, options, stream)),
                      tunes ? from_vendors(problem, count / 2, options, stream) : Candidates{}});
  } else {
    vendors = from_vendors(problem, count, options, stream);
  }
  Candidates all = favours_specialists(problem) ? joined({own, vendors}) : joined({vendors, own});
  if (tunes && options.tensor_cores) all = joined({all, few_rows_candidates(problem, gpu)});
  if (offers_direct || all.empty()) all.push_back(direct);
  return all;
}

Candidates conv_pool_candidates(const Problem& problem, const KernelOptions& options,
                                CudaStream& stream) {
  ConvPool parts = ConvPool::of(problem);
  parts.pool.attrs.set(Activation::of(problem.attrs));
  const Kernel pool = max_pool_kernel(parts.pool, stream.gpu());
  const std::size_t bytes = parts.product.output().bytes();
  const Candidates in_two = wrapped(
      product_candidates(parts.product, options, stream), " + pool", [=](const Kernel& conv) {
        return chained(
            {{conv, {input_at(0), input_at(1)}, {temporary_at(0)}},
             {pool, {temporary_at(0), input_at(Weighted::bias)}, {output_at(0), output_at(1)}}},
            {bytes});
      });
  const Candidates in_one =
      options.tensor_cores ? narrow_conv_candidates(problem, stream.gpu()) : Candidates{};
  const bool tunes = options.tuning != Tuning::off;
  const bool is_small = tunes ? problem.flops() <= small_flops : is_tiny_product(problem);
  const std::optional<Kernel> direct =
      is_small ? direct_conv_pool_kernel(problem, stream.gpu()) : std::nullopt;
  if (direct && !tunes) return only("direct", *direct);
  Candidates all =
      favours_specialists(problem) ? joined({in_one, in_two}) : joined({in_two, in_one});
  if (direct) all.push_back(ready("direct", *direct));
  return all;
}

Candidates direct_only(const Problem& problem, const KernelOptions&, CudaStream& stream) {
  return only("direct", direct_kernel(problem, stream.gpu()));
}

Candidates generated(const Problem& problem, const KernelOptions& options, CudaStream& stream) {
  return generated_candidates(problem, options, stream.gpu());
}

/// The generated kernels of a dense convolution take any epilogue, so they are no part of a chain.
Candidates conv_candidates(const Problem& problem, const KernelOptions& options,
                           CudaStream& stream) {
  const auto others = problem.is(conv_pool_op) ? conv_pool_candidates : product_candidates;
  return joined({others(problem, options, stream),
                 is_depthwise_pass(problem) ? Candidates() : generated(problem, options, stream)});
}

const KernelDefs kernels{{&product_pair_op, generated},
                         {&expand_depthwise_op, generated},
                         {&activated_conv_data_grad_op, direct_only},
                         {&activated_linear_data_grad_op, direct_only},
                         {&batched_product_op, product_candidates},
                         {&conv_op, conv_candidates},
                         {&conv_data_grad_op, conv_candidates},
                         {&conv_pool_op, conv_candidates},
                         {&conv_weight_grad_op, conv_candidates},
                         {&linear_op, product_candidates},
                         {&linear_data_grad_op, product_candidates},
                         {&linear_weight_grad_op, product_candidates}};

}  // namespace
}  // namespace convolt::cuda
