#pragma once

#include <optional>
#include "train/inference_pass.hpp"

namespace convolt {

struct NetworkState;

/// Scores one split by the metrics of the network's objective, as often as needed.
class Scorer {
 public:
  /// Checks the examples against the model, and compiles all that scoring needs. A `batch` of 0
  /// suits the model. `network` and `examples` must outlive this object.
  Scorer(Network& network, const Examples& examples, std::int64_t batch, bool repeated = false);

  Evaluation score();

  /// The same, but throws `ErrorCode::diverged` if the prediction has overflowed float16.
  Evaluation checked_score();

  /// As the last score left them.
  const Metrics& metrics() const { return *metrics_; }

 private:
  NetworkState& network_;
  std::unique_ptr<Metrics> metrics_;
  std::optional<InferencePass> pass_;
};

}  // namespace convolt
