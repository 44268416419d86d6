#include "train/replica.hpp"

#include "dist/channels.hpp"
#include "passes/lower.hpp"
#include "session/network_state.hpp"

namespace convolt {

Replica::Replica(Network& network, const Communicator& ranks)
    : ranks_(ranks),
      fewest_(can_train_at(Internals::state(network).module(), 1) ? 1 : 2),
      channel_(open_channel(ranks, network.device())) {}

}  // namespace convolt
