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
///
/// A product's kernel has to pass a `ResultCheck` if it won by time or is a GPU's first guess. Only
/// a first guess whose operands don't fit into the free memory goes unchecked, and isn't cached. A
/// candidate that is wrong or throws is skipped. The error stands if it leaves the device
/// unusable, or if several have thrown and only the last resort is left.
ChosenKernel choose_kernel(Backend& backend, Stream& stream, const Problem& problem,
                           KernelOptions options, TuningCache& cache);

/// The seconds that one run of `work` takes as part of a recording. Gives up on accuracy, to save
/// time, once it is clear that the result exceeds `to_beat`.
double time_work(Stream& stream, const Work& work, double to_beat = 1e9);

}  // namespace convolt
