#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// (a, b) -> a × b, element by element. An input's axis of size 1 is repeated, and where the
/// output has size 1 the products are summed: so it is its own gradient. Axes that an operand
/// lacks at its end have size 1.
extern const OpDef multiply_op;

/// The shape of all the products: on each axis, the largest of the three operands' sizes.
Shape product_shape(const Problem& problem);

/// How far `type`'s elements lie apart along each of `rank` axes; 0 along one of size 1.
Ints broadcast_strides(const TensorType& type, std::size_t rank);

}  // namespace convolt
