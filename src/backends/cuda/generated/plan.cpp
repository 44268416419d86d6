#include "backends/cuda/generated/plan.hpp"

#include "backends/cuda/generated/prelude.hpp"

namespace convolt::cuda {

std::string GeneratedStage::intrinsics() const {
  return std::string(prelude::intrinsics) + (product ? warpgroup_intrinsics(*product) : "");
}

std::vector<void*> GeneratedStage::addresses(const Launch& launch) const {
  std::vector<void*> all;
  all.reserve(places.size());
  for (const OperandPlace place : places) {
    all.push_back(place.kind == OperandPlace::Kind::input ? launch.inputs[place.index]
                  : place.kind == OperandPlace::Kind::output
                      ? launch.outputs[place.index]
                      : static_cast<std::byte*>(launch.scratch) + place.index);
  }
  return all;
}

}  // namespace convolt::cuda
