#pragma once

#include "convolt/communicator.hpp"
#include "convolt/network.hpp"
#include "runtime/ranks.hpp"
#include "session/step/distribute.hpp"

namespace convolt {

/// A network as one of several that take each step together.
class Replica {
 public:
  /// All ranks call it together, and there are several. `ranks` must outlive this object, and that
  /// its programs.
  Replica(Network& network, const Communicator& ranks);

  Slice slice(int64_t batch) const {
    return Slice::of(batch, ranks_.rank(), ranks_.size(), fewest_);
  }
  const Communicator& ranks() const { return ranks_; }
  Channel& channel() const { return *channel_; }

 private:
  const Communicator& ranks_;
  int64_t fewest_;  ///< Batch norm may need two examples.
  std::unique_ptr<Channel> channel_;
};

}  // namespace convolt
