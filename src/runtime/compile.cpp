#include "runtime/compile.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "ops/nn/weighted.hpp"
#include "ops/tensor/collective.hpp"
#include "passes/layout.hpp"
#include "passes/node_order.hpp"
#include "runtime/ranks.hpp"

namespace convolt {
namespace {

/// A kernel can't derive constants from a weight that each run makes anew.
bool has_computed_weight(const Graph& graph, const Node& node) {
  const ValueId weight = node.input(Weighted::weight);
  if (node.op->flops == nullptr || weight == no_value || graph.values[weight].is_bound())
    return false;
  return std::ranges::any_of(graph.nodes, [&](const Node& maker) {
    return maker.segment != Segment::setup && maker.output() == weight;
  });
}

std::vector<Kernel> precompile(const Graph& graph, const Backend& backend,
                               const KernelOptions& options) {
  std::set<std::string> seen;
  Backend::Compilations jobs;
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    if (!seen.insert(to_string(problem)).second) continue;
    const Backend::Compilations own = backend.compilations(problem, options);
    jobs.insert(jobs.end(), own.begin(), own.end());
  }
  std::vector<Kernel> kernels(jobs.size());
  if (jobs.size() < 2) return kernels;
  run_tasks(std::ssize(jobs), [&](int64_t i) {
    try {
      kernels[i] = jobs[i]();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it comes again, with its layer's name
    }
  });
  return kernels;
}

}  // namespace

void assign_layouts(Graph& graph, const Backend& backend) {
  assign_layouts(
      graph, [&](const Problem& problem) { return backend.takes_strides(problem); },
      backend.view_alignment());
}

Compiled compile(Graph graph, Executor& executor, const CompileOptions& options) {
  assign_layouts(graph, executor.backend());
  check_order(graph);
  assign_streams(graph, executor.stream_count());
  const std::vector<Kernel> precompiled = precompile(graph, executor.backend(), options.kernels);

  const bool has_ranks = std::ranges::any_of(graph.nodes, is_collective);
  TuningCache on_disk;
  TuningCache& cache = options.choices != nullptr ? *options.choices : on_disk;
  std::map<std::tuple<int, bool, bool, std::string>, std::shared_ptr<const ChosenKernel>> known;
  const auto kernel_for = [&](const Node& node) {
    const Problem problem = graph.problem(node);
    KernelOptions wishes = options.kernels;
    wishes.constant_weights = wishes.constant_weights && !has_computed_weight(graph, node);
    // Ranks that tuned their updates might choose kernels that round differently.
    wishes.deterministic = wishes.deterministic || (has_ranks && node.segment == Segment::update);
    auto& kernel =
        known[{node.stream, wishes.constant_weights, wishes.deterministic, to_string(problem)}];
    if (is_collective(node))
      kernel = std::make_shared<ChosenKernel>(ChosenKernel{"ranks", collective_kernel(problem)});
    try {
      if (kernel == nullptr) {
        kernel = std::make_shared<ChosenKernel>(choose_kernel(
            executor.backend(), executor.stream(node.stream), problem, wishes, cache));
      }
    } catch (const Error& error) {
      if (node.layer.empty()) throw;
      fail_in(fmt::format("layer '{}'", node.layer), error);
    }
    return kernel;
  };

  std::vector<std::shared_ptr<const ChosenKernel>> kernels;
  std::vector<std::size_t> scratch_bytes;
  for (const Node& node : graph.nodes) {
    kernels.push_back(node.op->is_view() ? nullptr : kernel_for(node));
    scratch_bytes.push_back(node.op->is_view() ? 0 : kernels.back()->kernel.scratch_bytes);
    if (options.on_progress) options.on_progress(std::ssize(kernels), std::ssize(graph.nodes));
  }

  Ordering ordering(graph);
  MemoryPlan plan = plan_memory(graph, ordering, scratch_bytes, options.reuse_memory);
  return {std::move(graph), std::move(ordering), std::move(kernels), std::move(plan)};
}

}  // namespace convolt
