#pragma once

#include "data/provenance.hpp"
#include "data/rows.hpp"

namespace convolt {

/// Of an evenly spaced sample, which is the same whether or not the examples are streamed.
InputRange measure_range(const Examples& examples);

/// The same of the image files at `rows`, which are of one depth.
InputRange measure_files(const Examples& examples, const Indices& rows);

}  // namespace convolt
