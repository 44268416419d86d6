#include "ops/nn/upsample.hpp"

#include "backends/cpu/vector/kernels.hpp"
#include "ops/tensor/resample.hpp"

namespace convolt::cpu {
namespace {

/// A table picks the nearest places, since a resize rounds those in float32.
AxisMap enlarged(int64_t in, int64_t factor, bool linear) {
  AxisMap map{linear ? AxisMap::Kind::linear : AxisMap::Kind::table, in, in * factor};
  for (int64_t place = 0; place < map.out && !linear; ++place) {
    map.sources.push_back(place / factor);
    map.weights.push_back(1);
  }
  return map;
}

Kernel upsample(const Problem& problem, Team team) {
  const bool backward = problem.is(upsample_grad_op);
  const auto [factors, linear] = problem.attrs.get<UpsampleSettings>();
  const Shape& small = (backward ? problem.output() : problem.input()).shape;
  ResampleSettings settings;
  for (const int64_t factor : factors)
    settings.axes.push_back(enlarged(small[2 + settings.axes.size()], factor, linear));
  const Problem same{backward ? &resample_grad_op : &resample_op, settings, problem.inputs,
                     problem.outputs};
  return KernelDefs::find(same.op->name)->make(same, team);
}

const KernelDefs kernels{{&upsample_op, upsample, Layouts::pitched},
                         {&upsample_grad_op, upsample, Layouts::pitched}};

}  // namespace
}  // namespace convolt::cpu
