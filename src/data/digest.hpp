#pragma once

#include "convolt/dataset.hpp"
#include "data/provenance.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// The same for the same pixels, whatever file or array they were stored in. Run folders hold
/// these, so they never change.
Digest digest_of(ImageView image);

/// For each example, as it was before it was fitted to a model's input.
std::vector<Digest> digests_of(const Examples& examples);

}  // namespace convolt
