#include "ops/tensor/cast.hpp"

#include "ops/items.hpp"

namespace convolt {

const OpDef cast_op{"cast", run_items<Cast>};

}  // namespace convolt
