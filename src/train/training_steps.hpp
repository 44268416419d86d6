#pragma once

#include "convolt/communicator.hpp"
#include "train/resident_training.hpp"

namespace convolt {

/// Training steps on examples of any size. A set that fits stays on the device. One that doesn't,
/// or whose crops are cut on the host, passes through it batch by batch; the steps see the same
/// values either way.
class TrainingSteps {
 public:
  /// Compiles the step for each of `batch_sizes`: the usual one, then perhaps a smaller last one.
  /// `network`, `examples` and `replica`, which may be null, must outlive this object.
  TrainingSteps(Network& network, const Examples& examples,
                const std::vector<std::int64_t>& batch_sizes, const Replica* replica = nullptr);
  ~TrainingSteps();

  /// The steps will take the examples from `order[first]` on, where a batch has to start.
  void begin_epoch(std::int64_t epoch, std::vector<std::int32_t> order, std::int64_t first);

  /// Takes `count` steps of that epoch. On a GPU it returns before they are done. If an example
  /// can't be read, it throws after the steps before that batch, on all ranks.
  void take(std::int64_t batch_size, std::int64_t count);

  /// How long `take` has waited for images to be decoded.
  double waiting_seconds() const;

 private:
  class Feed;

  std::unique_ptr<ResidentTraining> resident_;  ///< On all examples, or on the feed's two batches.
  std::unique_ptr<Feed> feed_;
  /// The ranks that agree before each step that all have their batch. This one alone if none reads.
  Communicator readers_;
};

}  // namespace convolt
