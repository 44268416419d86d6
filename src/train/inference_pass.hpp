#pragma once

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"
#include "objective/metrics.hpp"

namespace convolt {

/// Runs a set of any size through the network in inference mode, in bounded memory, and gives the
/// objective's `scored_values` to some metrics. It averages the views of the recipe's
/// `test_augment`.
class InferencePass {
 public:
  /// Compiles the programs. If the pass will be `repeated`, a set that is small beside the device's
  /// memory is kept there. `network` and `metrics` must outlive this object, and there must be
  /// examples.
  InferencePass(Network& network, const Examples& examples, Metrics& metrics, std::int64_t batch,
                bool repeated);
  ~InferencePass();

  /// With the weights as they are now.
  void run();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace convolt
