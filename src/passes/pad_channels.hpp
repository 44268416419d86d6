#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace convolt {

/// Whether a product is in 16 bits, and large enough to make up for the copies of its weights.
bool padding_pays(const Problem& product);

/// Widens the outputs of the `chosen` convolutions and linear layers to whole packs of 8 channels,
/// which tensor cores and wide loads need. It runs before the backward pass is added.
///
/// The padding is carried through every operator that keeps channels apart and finite, up to the
/// next product, whose weights for it are zeros. Any other reader gets a cropped copy, and so does
/// each value that is `kept`. Parameters are padded in copies, so nothing outside the graph sees
/// it. Without `training`, those copies are made in `Segment::setup`.
///
/// An infinite input makes the padding NaN, and so all that the next product computes from it.
void pad_channels(Graph& graph, const ValueIds& kept, bool training,
                  const std::function<bool(const Problem&)>& chosen = padding_pays);

}  // namespace convolt
