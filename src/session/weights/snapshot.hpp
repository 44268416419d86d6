#pragma once

#include "convolt/network.hpp"
#include "formats/safetensors.hpp"

namespace convolt {

/// A copy of all that a network's next step depends on, in a form that is the same on every device:
/// "weights/NAME", "optimizer/NAME/BUFFER" and "state/FIELD". Its metadata say which batch norms
/// are fixed. Under `ema`, the weights are the average, and the buffer "average" has the others.
TensorArchive take_snapshot(Network& network);

/// Only its "weights/NAME".
TensorArchive take_snapshot_of_weights(Network& network);

/// Puts a whole one back into a network of the same model. Throws `ErrorCode::invalid_data` if a
/// part is missing.
void restore_snapshot(Network& network, const TensorArchive& snapshot);

/// The tensors that `Network::save_weights` would have written.
TensorArchive weights_in(const TensorArchive& snapshot);

/// Throws `ErrorCode::invalid_data` if there is no such tensor.
const Tensor& tensor_in(const TensorArchive& snapshot, const std::string& name);

}  // namespace convolt
