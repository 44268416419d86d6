#pragma once

#include <algorithm>
#include <cstddef>

namespace convolt {

/// Which scored epochs get a checkpoint. Epochs share one where saving each would take a large part
/// of the run: the device waits while the weights are copied, and then for the disk.
struct CheckpointPace {
  std::size_t epochs = 0;  ///< That the last checkpoint holds.
  std::size_t bytes = 0;   ///< Of its tensors.

  /// At the end of `epoch`. A long one is saved even just after a checkpoint within it.
  bool is_due(std::size_t epoch, double epoch_seconds, double seconds_since_saving) const {
    constexpr std::size_t bytes_a_second = 20'000'000;
    const double seconds = std::max(epoch_seconds, seconds_since_saving);
    const std::size_t whole_seconds = bytes / bytes_a_second;
    // A checkpoint also holds the whole history, which would make very many epochs quadratic.
    return seconds >= static_cast<double>(whole_seconds) &&
           (seconds >= 1 || epoch - epochs >= epoch / 64);
  }
};

}  // namespace convolt
