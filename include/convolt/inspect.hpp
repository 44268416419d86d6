#pragma once

#include <string>
#include <vector>

#include "convolt/network.hpp"

namespace convolt {

/// What to look at: a training step as `train` runs it, or a prediction.
struct Workload {
  std::int64_t batch = 1;
  bool training = true;
};

/// A layer, with blocks expanded.
struct LayerSummary {
  std::string name;
  std::string type;
  Shape output;  ///< For one example.
  std::int64_t parameters = 0;
  std::int64_t flops = 0;  ///< Of convolutions and matrix products, forward, for one example.
};

/// A kernel of a compiled program.
struct KernelSummary {
  std::string layer;           ///< Empty for work that belongs to no layer.
  std::string operation;       ///< After fusion: "batch_norm+add+relu".
  std::string implementation;  ///< Who does it: "cudnn 57", "vector".
  std::int64_t flops = 0;
  std::int64_t bytes = 0;  ///< Each input and output counted once.
  double ms = 0;           ///< Run by itself; only in a benchmark's profile.
  /// Likewise: the time that its `flops` or its `bytes` take, whichever is longer, at the rates
  /// that the device reaches on a large matrix product and a large sum.
  double floor_ms = 0;
};

/// What `convolt summary` prints.
struct Summary {
  std::vector<LayerSummary> layers;
  std::vector<KernelSummary> kernels;
  std::int64_t parameter_bytes = 0;   ///< With gradients and optimizer state, in training.
  std::int64_t activation_bytes = 0;  ///< With the kernels' scratch memory, after reuse.

  /// The sums over `layers`.
  std::int64_t parameters() const { return total(&LayerSummary::parameters); }
  std::int64_t flops() const { return total(&LayerSummary::flops); }

 private:
  std::int64_t total(std::int64_t LayerSummary::*field) const {
    std::int64_t sum = 0;
    for (const LayerSummary& layer : layers) sum += layer.*field;
    return sum;
  }
};

/// Compiles the workload without tuning, and describes it. Nothing runs and no activation is
/// allocated, so the batch may be larger than the device could hold.
CONVOLT_API Summary summarize(Network& network, const Workload& workload);

/// How `benchmark` measures.
struct BenchmarkOptions {
  double seconds = 1.5;  ///< Shared by seven rounds.
  bool profile = false;  ///< Also times each kernel by itself.
};

/// What `convolt bench` prints.
struct BenchmarkResult {
  double step_ms = 0;              ///< The median of the rounds.
  std::int64_t peak_bytes = 0;     ///< Activations, parameters, state and scratch memory.
  std::int64_t skipped_steps = 0;  ///< Timed steps whose update an overflow left out.
  std::vector<KernelSummary> kernels;
};

/// Times the workload on random data that stays on the device. Training changes the weights, and
/// may lower the loss scale: a round with an overflow is taken again, up to 16 times in all.
CONVOLT_API BenchmarkResult benchmark(Network& network, const Workload& workload,
                                      const BenchmarkOptions& options = {});

}  // namespace convolt
