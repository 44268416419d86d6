#include "ops/input/fit_frame.hpp"

#include "ops/items.hpp"

namespace convolt {
namespace {

void fit_frame(Operands& operands) {
  operands.problem().output().dtype == DType::u8 ? run_items<FitFrame<uint8_t>>(operands)
                                                 : run_items<FitFrame<uint16_t>>(operands);
}

}  // namespace

const OpDef fit_frame_op{"fit_frame", fit_frame};

}  // namespace convolt
