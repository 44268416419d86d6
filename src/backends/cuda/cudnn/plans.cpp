#include "backends/cuda/cudnn/plans.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <set>

#include "core/fail.hpp"

namespace convolt::cuda {
namespace {

/// Enough that some are left once those of the wrong kind are taken out.
constexpr int64_t most_configs = 64;

/// An engine that is wrong is so with any knobs, and the tuner then needs others to turn to.
constexpr std::size_t fewest_engines = 3;

std::vector<Descriptor> configs_for(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristics.try_finalize()) return {};
  try {
    return heuristics.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                            most_configs);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    return {};
  }
}

Descriptor engine_of(const Descriptor& config) {
  return config.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
}

int64_t index_of(const Descriptor& engine) {
  return engine.values<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64).at(0);
}

bool is_allowed(const Descriptor& engine, const PlanLimits& limits) {
  if (std::ranges::count(limits.barred_engines, index_of(engine)) > 0) return false;
  const auto notes = engine.values<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::none_of(notes.begin(), notes.end(), [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      // All of these lose digits.
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      case CUDNN_NUMERICAL_NOTE_FFT:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13: return true;
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: return !limits.tensor_cores;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC: return limits.deterministic;
      default: return false;
    }
  });
}

/// "57 2=1 13=0": the engine and its knobs.
std::string name_of(const Descriptor& config, const Descriptor& engine) {
  std::vector<std::pair<int, int64_t>> knobs;
  for (const Descriptor& knob :
       config.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                    CUDNN_KNOB_TYPE_COUNTS)) {
    knobs.emplace_back(
        knob.values<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE)
            .at(0),
        knob.values<int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64).at(0));
  }
  std::sort(knobs.begin(), knobs.end());
  std::string name = std::to_string(index_of(engine));
  for (const auto& [type, value] : knobs) name += fmt::format(" {}={}", type, value);
  return name;
}

void execute(const Descriptor& plan, const OperationGraph& graph, const Launch& launch) {
  std::vector<void*> addresses = graph.addresses(launch);
  void* workspace = static_cast<std::byte*>(launch.scratch) + graph.scratch_bytes;
  std::vector<int64_t> ids(addresses.size());
  std::iota(ids.begin(), ids.end(), 0);
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(ids),
           addresses.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
  check(cudnnBackendExecute(CudaStream::of(launch).cudnn(), plan.get(), pack.get()),
        "cudnnBackendExecute");
  static std::once_flag loaded;  // cuDNN loads its parts as it needs them.
  std::call_once(loaded, watch_for_exit);
}

std::optional<Kernel> build(const Descriptor& config, const OperationGraph& graph,
                            std::size_t workspace_limit, cudnnHandle_t handle) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (!plan.try_finalize()) return {};
  const auto workspace = static_cast<std::size_t>(
      plan.values<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0));
  if (workspace > workspace_limit) return {};
  return Kernel{[plan, graph](const Launch& launch) { execute(plan, graph, launch); },
                graph.scratch_bytes + workspace};
}

}  // namespace

std::vector<Candidate> plans_for(const OperationGraph& graph, const PlanLimits& limits,
                                 const std::string& prefix, CudaStream& stream) {
  cudnnHandle_t handle = stream.cudnn();
  Descriptor operations(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  operations.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations);
  if (!operations.try_finalize()) return {};

  std::vector<Candidate> candidates;
  std::set<int64_t> engines;
  const auto add_from = [&](cudnnBackendHeurMode_t mode) {
    const std::size_t most = candidates.size() + limits.count;
    for (const Descriptor& config : configs_for(operations, mode)) {
      const bool has_enough = candidates.size() >= most;
      if (has_enough && engines.size() >= fewest_engines) break;
      const Descriptor engine = engine_of(config);
      if (!is_allowed(engine, limits)) continue;
      if (!engines.insert(index_of(engine)).second && has_enough) continue;
      const std::string name = prefix + " " + name_of(config, engine);
      if (std::ranges::count(candidates, name, &Candidate::name) > 0) continue;
      candidates.push_back(
          {name, [=] { return build(config, graph, limits.workspace_bytes, handle); }});
    }
  };
  add_from(CUDNN_HEUR_MODE_A);
  if (limits.thorough) add_from(CUDNN_HEUR_MODE_B);
  if (candidates.empty()) add_from(CUDNN_HEUR_MODE_FALLBACK);
  return candidates;
}

}  // namespace convolt::cuda
