#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Where only a small part of a value's positions is ever read, such as a transformer's class
/// token, lets the linear layers and element-wise nodes before it compute just that part. The
/// values between those nodes shrink, but `kept` stay whole. For a pruned graph, before fusion.
void narrow_to_parts(Graph& graph, const ValueIds& kept);

}  // namespace convolt
