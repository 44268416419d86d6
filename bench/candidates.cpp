// Times every candidate for every kernel of a model: what the tuner chooses from, and why.
//
// usage: bench_candidates MODEL DEVICE BATCH train|infer [TEXT [KEY=VALUE...]]
// TEXT keeps only the problems whose description contains it.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "convolt/error.hpp"
#include "core/internals.hpp"
#include "runtime/compile.hpp"
#include "runtime/trial_operands.hpp"
#include "session/network_state.hpp"

namespace {

using namespace convolt;

void report(Executor& executor, const Problem& problem, const KernelOptions& options) {
  fmt::print("{}\n", to_string(problem));
  TrialOperands operands(executor.backend(), executor.stream(), problem);
  for (const Candidate& candidate :
       executor.backend().candidates(problem, options, executor.stream())) {
    const auto start = std::chrono::steady_clock::now();
    const std::optional<Kernel> kernel = candidate.build();
    const std::chrono::duration<double> building = std::chrono::steady_clock::now() - start;
    if (!kernel) continue;
    fmt::print("  {:9.1f} us {:7.1f} MiB {:6.2f} s to build  {}\n", operands.time(*kernel) * 1e6,
               static_cast<double>(kernel->scratch_bytes) / (1 << 20), building.count(),
               candidate.name);
  }
}

void run(const std::vector<std::string>& arguments) {
  Model model = Model::load(arguments[0]);
  if (arguments.size() > 5) model.set({arguments.begin() + 5, arguments.end()});
  Network network(model, Device(arguments[1]));
  Session& session = Internals::state(network).session;
  const StepSpec& spec = Internals::state(network).training.spec();
  const TensorType examples{DType::u8, with_batch(std::stoll(arguments[2]), model.input())};
  const bool infers = arguments[3] == "infer";
  Graph graph = infers ? inference_graph(session.module(), spec.target, {examples},
                                         session.module().output_values())
                       : step_graph(spec, session.weights().layout(), examples);
  assign_layouts(graph, session.executor().backend());
  // On the CPU a quick search offers little more than its own first guess.
  const KernelOptions options{.tuning = session.device().is_gpu() ? Tuning::quick : Tuning::full,
                              .tf32 = model.recipe().precision == Precision::tf32,
                              .constant_weights = infers};
  std::set<std::string> seen;
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    const std::string text = to_string(problem);
    const bool wanted = arguments.size() < 5 || text.find(arguments[4]) != std::string::npos;
    if (wanted && !node.op->is_view() && seen.insert(text).second) {
      report(session.executor(), problem, options);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5) {
    std::fputs("usage: bench_candidates MODEL DEVICE BATCH train|infer [TEXT [KEY=VALUE...]]\n",
               stderr);
    return 2;
  }
  try {
    run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
