#include "train/agreement.hpp"

#include "core/fail.hpp"
#include "formats/stored_array.hpp"
#include "objective/task.hpp"
#include "session/weights/snapshot.hpp"
#include "train/run/run_identity.hpp"
#include "train/training_data.hpp"

namespace convolt {
namespace {

constexpr const char* resumed_key = "resumed";

std::string text_of_first_rank(const Communicator& ranks, std::string text) {
  text.resize(as_on_first_rank(ranks, text.size()));
  Tensor bytes = Tensor::view(text.data(), {std::ssize(text)}, DType::u8);
  ranks.broadcast(bytes);
  return text;
}

}  // namespace

std::optional<History> start_together(const Communicator& ranks, Network& network,
                                      const Dataset& data, std::optional<History> resumed) {
  if (ranks.size() == 1) return resumed;
  const RunIdentity identity(network.model(), data);
  std::string bytes;
  if (ranks.rank() == 0) {
    initialize_from_sample(network, data.train);
    TensorArchive own = take_snapshot(network);
    identity.add_to(own);
    if (resumed) {
      resumed->add_to(own);
      own.metadata[resumed_key] = "true";
    }
    serialize_safetensors(own, [&](std::span<const std::string_view> parts) {
      for (const std::string_view part : parts) bytes += part;
    });
  }
  bytes = text_of_first_rank(ranks, std::move(bytes));
  if (ranks.rank() == 0) return resumed;

  const TensorArchive start = parse_safetensors(bytes);
  if (const std::vector<std::string> changes = identity.changes_from(start); !changes.empty()) {
    fail(ErrorCode::invalid_argument,
         "all ranks need the same model and data, but from rank 0 to this one {}", changes[0]);
  }
  restore_snapshot(network, start);
  if (!start.metadata.contains(resumed_key)) return {};
  return History::from(start, task_of(network.model()).metric_names());
}

Evaluation score_of_first_rank(const Communicator& ranks, const Evaluation& own,
                               const std::vector<std::string>& metric_names) {
  std::map<std::string, double> metrics;
  for (const std::string& name : metric_names) {
    if (const double value = as_on_first_rank(ranks, metric_of(own, name)); !std::isnan(value))
      metrics[name] = value;
  }
  const double loss = as_on_first_rank(ranks, own.loss);
  Evaluation score = make_evaluation(loss, as_on_first_rank(ranks, own.examples), metrics);
  score.class_metrics = own.class_metrics;
  return score;
}

void check_same_weights(const Communicator& ranks, Network& network) {
  if (ranks.size() == 1) return;
  std::size_t hash = 0;
  for (const ParameterInfo& info : network.parameters()) {
    hash = 31 * hash + std::hash<std::string_view>()(bytes_of(network.parameter(info.name)));
  }
  if (on_any_rank(ranks, hash != as_on_first_rank(ranks, hash))) {
    fail(ErrorCode::device,
         "the ranks' weights have come apart; give all ranks the same kind of device, and the same "
         "number of threads");
  }
}

}  // namespace convolt
