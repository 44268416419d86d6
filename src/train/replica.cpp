#include "train/replica.hpp"

#include "dist/channels.hpp"
#include "frontends/yaml/key_places.hpp"
#include "session/blueprint.hpp"

namespace convolt {

Replica::Replica(Network& network, const Communicator& ranks)
    : ranks_(ranks), fewest_(can_train_at(network.model(), 1) ? 1 : 2) {
  if (!network.model().recipe().class_weights.empty()) {
    yaml::fail_at(
        KeyPlaces(network.model())["train.class_weights"],
        "'class_weights' weighs each example by the whole batch, so it needs a single process");
  }
  channel_ = open_channel(ranks, network.device());
}

}  // namespace convolt
