#pragma once

#include <functional>

#include "convolt/dataset.hpp"

/// Picking and converting rows without having a large set in memory twice.
namespace convolt {

using Indices = std::vector<std::int64_t>;

/// A copy of the examples at these places. They come from files, or have no originals.
Examples copy_rows(const Examples& examples, const Indices& indices);

/// The same for rising places, by moving the rows together in the examples' own memory.
Examples keep_rows(Examples examples, const Indices& indices);

/// Whether a conversion may destroy the tensor that it reads.
enum class SourceUse { keep, consume };

/// What `convert` makes of all rows of `source`, which it is given a few at a time. The result
/// shares the elements if `convert` does.
Tensor convert_rows(const Tensor& source, SourceUse use,
                    const std::function<Tensor(const Tensor&)>& convert);

/// Calls `visit` with a few rows at a time, and the place of the first.
void for_each_piece(const Tensor& source,
                    const std::function<void(const Tensor&, std::int64_t)>& visit);

}  // namespace convolt
