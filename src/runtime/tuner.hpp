#pragma once

#include "runtime/backend.hpp"
#include "runtime/tuning_cache.hpp"

namespace convolt {

struct ChosenKernel {
  std::string name;
  Kernel kernel;
};

/// Chooses among a back end's candidates: the first that builds, or with tuning on the fastest,
/// timed on data of its own. Deterministic runs never time anything and never read the cache.
ChosenKernel choose_kernel(Backend& backend, Stream& stream, const Problem& problem,
                           KernelOptions options, TuningCache& cache);

/// The seconds that one run of `work` takes as part of a recording. Gives up on accuracy, to save
/// time, once it is clear that the result exceeds `to_beat`.
double time_work(Stream& stream, const Work& work, double to_beat = 1e9);

}  // namespace convolt
