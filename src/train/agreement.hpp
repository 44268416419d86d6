#pragma once

#include <optional>
#include <type_traits>

#include "dist/together.hpp"
#include "train/run/history.hpp"

// How the ranks of a run stay of one mind. All ranks call each of these together; for a process by
// itself they do nothing.

namespace convolt {

/// Gives every rank the network of rank 0, and returns that rank's `resumed`. Throws
/// `ErrorCode::invalid_argument` on a rank that has another model or other data.
std::optional<History> start_together(const Communicator& ranks, Network& network,
                                      const Dataset& data, std::optional<History> resumed);

template <class T>
T as_on_first_rank(const Communicator& ranks, T value) {
  static_assert(std::is_trivially_copyable_v<T>);
  Tensor bytes = Tensor::view(&value, {sizeof value}, DType::u8);
  ranks.broadcast(bytes);
  return value;
}

Evaluation score_of_first_rank(const Communicator& ranks, const Evaluation& own,
                               const std::vector<std::string>& metric_names);

/// Throws `ErrorCode::device` unless all ranks hold the same weights, bit for bit.
void check_same_weights(const Communicator& ranks, Network& network);

}  // namespace convolt
