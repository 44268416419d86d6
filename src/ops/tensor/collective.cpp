#include "ops/tensor/collective.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void refuse(Operands& operands) {
  fail(ErrorCode::internal, "'{}' can't run in a single process", operands.problem().op->name);
}

}  // namespace

const OpDef sum_over_ranks_op{"sum_over_ranks", refuse};
const OpDef broadcast_op{"broadcast", refuse};
const OpDef join_ranks_op{"join_ranks", refuse};

}  // namespace convolt
