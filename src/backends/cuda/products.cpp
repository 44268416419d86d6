#include "backends/cuda/products.hpp"

#include <array>

#include "backends/cuda/cudnn/conv_graph.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "backends/cuda/matmul.hpp"
#include "ops/activation.hpp"
#include "ops/conv_pool.hpp"
#include "passes/memory_plan.hpp"

namespace convolt::cuda {
namespace {

using Candidates = std::vector<Candidate>;

/// Below the first, the direct kernel is the best guess; above the second it isn't worth timing.
constexpr int64_t tiny_flops = 2'000'000;
constexpr int64_t small_flops = 100'000'000;

void append(Candidates& candidates, const Candidates& more) {
  candidates.insert(candidates.end(), more.begin(), more.end());
}

/// The same candidates, each with its kernel changed.
Candidates wrapped(Candidates candidates, const std::string& suffix,
                   const std::function<Kernel(const Kernel&)>& wrap) {
  for (Candidate& candidate : candidates) {
    candidate.name += suffix;
    candidate.build = [build = candidate.build, wrap]() -> std::optional<Kernel> {
      const std::optional<Kernel> kernel = build();
      if (!kernel) return {};
      return wrap(*kernel);
    };
  }
  return candidates;
}

bool is_conv(const Problem& problem) { return problem.op->name.starts_with(conv_op.name); }

/// A convolution that reads each pixel by itself is a matrix product.
std::optional<MatrixProduct> as_matrices(const Problem& problem) {
  if (!is_conv(problem)) return MatrixProduct::of(problem);
  const Convolution conv = Convolution::of(problem);
  const auto is_plain = [](const WindowAxis& a) {
    return a.kernel == 1 && a.stride == 1 && a.before == 0 && a.after == 0;
  };
  if (conv.groups != 1 || !std::ranges::all_of(conv.window.axes(), is_plain)) return {};
  const int64_t rows = conv.x.extents().rows();
  const int64_t in = conv.x.shape[1];
  const int64_t out = conv.y.shape[1];
  if (problem.op->name == conv_data_grad_op.name) return MatrixProduct{rows, in, out};
  if (problem.op->name == conv_weight_grad_op.name) return MatrixProduct{out, in, rows, true};
  return MatrixProduct{rows, out, in, false, true};
}

/// `count` is how many of each library's kernels to offer.
Candidates from_vendors(const Problem& problem, int count, const KernelOptions& options,
                        CudaStream& stream) {
  Candidates candidates;
  if (const auto graph = is_conv(problem) ? conv_graph(problem) : std::nullopt) {
    const std::size_t operands = problem.input().bytes() + problem.output().bytes();
    const PlanLimits limits{.count = count,
                            .workspace_bytes = std::max(operands, std::size_t{256} << 20),
                            .exact_f32 = problem.input().dtype == DType::f32 && !options.tf32,
                            .deterministic = options.deterministic,
                            .thorough = options.tuning == Tuning::full};
    candidates = plans_for(*graph, limits, "cudnn", stream);
  }
  if (const auto product = as_matrices(problem)) {
    append(candidates, matmul_candidates(problem, *product, std::min(count, 8), options, stream));
  }
  return candidates;
}

Kernel direct_kernel(const Problem& problem, const Gpu& gpu) {
  const Kernel kernel =
      is_conv(problem) ? direct_conv_kernel(problem, gpu) : direct_linear_kernel(problem, gpu);
  if (!problem.output(Conv::sums).present()) return kernel;
  return in_turn(kernel, conv_sums_kernel(problem, gpu));
}

/// The bare product of a problem that has an epilogue or sums, and the kernel that adds those.
struct Parts {
  Problem product;
  Kernel rest;
};

std::optional<Parts> parts_of(const Problem& problem, const Gpu& gpu) {
  const bool has_sums = problem.output(Conv::sums).present();
  const bool has_offsets = problem.inputs.size() > 2;
  if (!has_sums && !has_offsets && Activation::of(problem.attrs).is_none()) return {};
  Problem product{problem.op,
                  is_conv(problem) ? Convolution::of(problem).attrs() : Attrs{},
                  {problem.input(0), problem.input(1)},
                  {problem.output()}};
  if (!has_sums) return Parts{product, epilogue_kernel(problem, gpu)};
  const Kernel sums = conv_sums_kernel(problem, gpu);
  return Parts{product, has_offsets ? in_turn(epilogue_kernel(problem, gpu), sums) : sums};
}

/// Shows a kernel of the bare product only the operands that it knows.
Kernel on_bare_operands(const Kernel& kernel) {
  return {[enqueue = kernel.enqueue](Launch launch) {
            launch.inputs = launch.inputs.first(2);
            launch.outputs = launch.outputs.first(1);
            enqueue(launch);
          },
          kernel.scratch_bytes};
}

}  // namespace

Candidates product_candidates(const Problem& problem, const KernelOptions& options,
                              CudaStream& stream) {
  const Gpu& gpu = stream.gpu();
  const Candidate direct = ready("direct", direct_kernel(problem, gpu));
  if (problem.flops() <= tiny_flops && options.tuning == Tuning::off) return {direct};

  // Without tuning a few are still needed, since a plan may turn out not to build.
  const int count = options.tuning == Tuning::full ? 32 : options.tuning == Tuning::quick ? 12 : 6;
  Candidates candidates;
  if (const std::optional<Parts> parts = parts_of(problem, gpu)) {
    // A fused plan may also be twenty times slower than this pair, so it has to be timed.
    candidates = wrapped(
        from_vendors(parts->product, count, options, stream), " + epilogue",
        [rest = parts->rest](const Kernel& k) { return in_turn(on_bare_operands(k), rest); });
    if (options.tuning != Tuning::off) {
      append(candidates, from_vendors(problem, count / 2, options, stream));
    }
  } else {
    candidates = from_vendors(problem, count, options, stream);
  }
  const bool last_resort = candidates.empty() || options.tuning == Tuning::off;
  if (problem.flops() <= small_flops || last_resort) candidates.push_back(direct);
  return candidates;
}

Candidates conv_pool_candidates(const Problem& problem, const KernelOptions& options,
                                CudaStream& stream) {
  ConvPool parts = ConvPool::of(problem);
  parts.pool.attrs.merge(Activation::of(problem.attrs).attrs());
  const Kernel pool = max_pool_kernel(parts.pool, stream.gpu());
  const std::size_t bytes = round_up(parts.product.output().bytes(), memory_alignment);
  const auto through_scratch = [=](const Kernel& product) {
    return Kernel{[=](const Launch& launch) {
                    void* rest = static_cast<std::byte*>(launch.scratch) + bytes;
                    void* bias = const_cast<void*>(launch.input(Weighted::bias));
                    const std::array<void*, 2> between{launch.scratch, bias};
                    product.enqueue({launch.inputs.first(2), std::span(between).first(1), rest,
                                     nullptr, launch.stream});
                    pool.enqueue({between, launch.outputs, nullptr, nullptr, launch.stream});
                  },
                  bytes + product.scratch_bytes};
  };
  return wrapped(product_candidates(parts.product, options, stream), " + pool", through_scratch);
}

}  // namespace convolt::cuda
