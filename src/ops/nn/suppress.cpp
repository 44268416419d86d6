#include "ops/nn/suppress.hpp"

#include "ops/items.hpp"

namespace convolt {

const OpDef suppress_op{"suppress", run_items<Suppression<double>>};

}  // namespace convolt
