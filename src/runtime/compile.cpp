#include "runtime/compile.hpp"

#include <map>

#include "core/fail.hpp"

namespace convolt {

Compiled compile(Graph graph, Executor& executor, const CompileOptions& options) {
  assign_lanes(graph, executor.lanes());

  TuningCache cache;
  std::map<std::pair<int, std::string>, std::shared_ptr<const ChosenKernel>> known;
  const auto kernel_for = [&](const Node& node) {
    const Problem problem = graph.problem(node);
    auto& kernel = known[{node.lane, to_string(problem)}];
    try {
      if (kernel == nullptr) {
        kernel = std::make_shared<ChosenKernel>(choose_kernel(
            executor.backend(), executor.stream(node.lane), problem, options.kernels, cache));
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
