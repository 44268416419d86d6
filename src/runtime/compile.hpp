#pragma once

#include "convolt/progress.hpp"
#include "passes/memory_plan.hpp"
#include "runtime/executor.hpp"
#include "runtime/tuner.hpp"

namespace convolt {

/// A graph with its kernels chosen and its memory planned, but not yet allocated.
struct Compiled {
  Graph graph;
  Ordering ordering;
  std::vector<std::shared_ptr<const ChosenKernel>> kernels;  ///< By node; null for a view.
  MemoryPlan plan;
};

struct CompileOptions {
  KernelOptions kernels;
  bool reuse_memory = true;
  ProgressCallback on_progress;    ///< Counts nodes.
  TuningCache* choices = nullptr;  ///< If null, those on disk are read again.
};

/// Kernels come before the memory plan, because the one chosen decides the scratch memory.
Compiled compile(Graph graph, Executor& executor, const CompileOptions& options = {});

/// As `compile` does it.
void assign_layouts(Graph& graph, const Backend& backend);

}  // namespace convolt
