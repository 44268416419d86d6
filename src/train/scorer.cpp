#include "train/scorer.hpp"

#include "convolt/evaluation.hpp"
#include "core/fail.hpp"
#include "session/network_state.hpp"

namespace convolt {

Scorer::Scorer(Network& network, const Examples& examples, std::int64_t batch, bool repeated)
    : network_(Internals::state(network)),
      metrics_(Internals::state(network).objective().metrics(examples)) {
  if (batch < 0) fail(ErrorCode::invalid_argument, "a batch can't have {} examples", batch);
  if (examples.size() == 0 && examples.inputs.empty()) return;
  if (metrics_->makes_its_batches()) return;
  pass_.emplace(network, examples, *metrics_, batch > 0 ? batch : inference_batch(network.model()),
                repeated);
}

Evaluation Scorer::score() {
  if (metrics_->makes_its_batches()) {
    metrics_->reset();
    metrics_->add_all([&](const Tensor& batch) {
      return network_.predict({checked_input(network_.module(), batch)},
                              network_.objective().scored_values());
    });
    return metrics_->result();
  }
  if (!pass_) return no_score();
  pass_->run();
  return metrics_->result();
}

Evaluation Scorer::checked_score() {
  Evaluation result = score();
  if (network_.session.target().dtype == DType::f16 && result.examples > 0 &&
      metrics_->has_loss() && !std::isfinite(result.loss))
    fail_overflow();
  return result;
}

}  // namespace convolt
