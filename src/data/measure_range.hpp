#pragma once

#include "data/rows.hpp"
#include "model/provenance.hpp"

namespace convolt {

/// Of an evenly spaced sample, which is the same whether or not the examples are streamed.
InputRange measure_range(const Examples& examples);

/// The same of the examples at `rows`, which are of one depth if they are image files.
InputRange measure_range(const Examples& examples, const Indices& rows);

}  // namespace convolt
