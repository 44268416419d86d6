#pragma once

#include <functional>
#include <memory>

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"

namespace convolt {

/// Runs a set of any size through the network in inference mode, in bounded memory. It stops before
/// a last `softmax` or `log_softmax`, as the loss does, and averages the views of the recipe's
/// `test_augment`.
class InferencePass {
 public:
  /// Gets the values of the examples from `first` on, which last for the call.
  using Take = std::function<void(std::int64_t first, const Tensor& logits)>;

  /// Compiles the programs. If the pass will be `repeated`, a set that is small beside the device's
  /// memory is kept there. `network` must outlive this object, and there must be examples.
  ///
  /// With `tallies`, which needs labels in range and a single view, each example's values are its
  /// `RankLabel`.
  InferencePass(Network& network, const Examples& examples, std::int64_t batch, bool repeated,
                bool tallies = false);
  ~InferencePass();

  /// With the weights as they are now.
  void run(const Take& take);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace convolt
