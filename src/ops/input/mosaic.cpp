#include "ops/input/mosaic.hpp"

#include "ops/items.hpp"

namespace convolt {
namespace {

void paint(Operands& operands) {
  with_sample_type(operands.problem().input().dtype,
                   [&]<class Source>() { run_painter<PaintMosaics<Source, double>>(operands); });
}

}  // namespace

const OpDef draw_mosaics_op{"draw_mosaics", run_items<DrawMosaics>};
const OpDef paint_mosaics_op{"paint_mosaics", paint};
const OpDef move_boxes_op{"move_boxes", run_items<MoveBoxes>};

}  // namespace convolt
