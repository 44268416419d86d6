#include "train/replica.hpp"

#include "dist/channels.hpp"
#include "frontends/yaml/key_places.hpp"
#include "passes/lower.hpp"
#include "session/network_state.hpp"

namespace convolt {

Replica::Replica(Network& network, const Communicator& ranks)
    : ranks_(ranks), fewest_(can_train_at(Internals::state(network).module(), 1) ? 1 : 2) {
  if (!network.model().recipe().class_weights.empty()) {
    KeyPlaces(network.model())
        .refuse(
            "train.class_weights",
            "'class_weights' weighs each example by the whole batch, so it needs a single process");
  }
  channel_ = open_channel(ranks, network.device());
}

}  // namespace convolt
