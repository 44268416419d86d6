#pragma once

#include "convolt/communicator.hpp"
#include "runtime/ranks.hpp"

namespace convolt {

/// NCCL for a GPU, and otherwise MPI. All ranks call it together, and there are several. `ranks`
/// must outlive the channel.
std::unique_ptr<Channel> open_channel(const Communicator& ranks, const Device& device);

}  // namespace convolt
