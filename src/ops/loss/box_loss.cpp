#include "ops/loss/box_loss.hpp"

#include "ops/items.hpp"

namespace convolt {

const OpDef pick_points_op{"pick_points", run_items<PickPoints<double>>};
const OpDef match_points_op{"match_points", run_items<MatchPoints>};
const OpDef box_loss_op{"box_loss", run_items<PointLosses<double>>};

}  // namespace convolt
