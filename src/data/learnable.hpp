#pragma once

#include <span>

#include "convolt/dataset.hpp"
#include "data/provenance.hpp"

/// Each of these throws `ErrorCode::invalid_data` for data from which nothing can be learnt.
namespace convolt {

/// For two or more training examples that are all the same as the network sees them, and, unless
/// the loss takes targets, for a single class.
void expect_learnable(const Dataset& data, bool takes_targets);

/// The first of those, judged by the examples' own content, of which these are the `digests`.
void expect_different_originals(const Examples& examples, std::span<const Digest> digests);

}  // namespace convolt
