#include "backends/cuda/generated/plan.hpp"

#include "backends/cuda/generated/prelude.hpp"

namespace convolt::cuda {

std::string_view gpu_intrinsics() { return prelude::intrinsics; }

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
