#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Where a value's first element lies.
struct Storage {
  ValueId owner = no_value;  ///< The value whose memory it is: itself, unless it is a view.
  std::size_t offset = 0;    ///< In bytes.
};

/// By value.
std::vector<Storage> storage_of(const Graph& graph);

}  // namespace convolt
