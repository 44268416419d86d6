#include "ops/input/warp.hpp"

#include "backends/cpu/vector/kernels.hpp"

namespace convolt::cpu {
namespace {

template <class Source>
Kernel apply_warps_to(const Warper& warper, Team team) {
  const Extents out = warper.out;
  const int64_t height = out.positions / warper.out_width;
  return {[=](const Launch& launch) {
    const auto in = WarpInputs<Source>::of(launch);
    team.for_elements(16 * out.size()).share(out.batch * height, [&](Share share) {
      for (int64_t line = share.begin; line < share.end; ++line) {
        const Warp warp = in.warps[line / height];
        const Warper::Pair pair = warper.pair_at(in, line / height);
        float* pixel = launch.output<float>() + line * warper.out_width * out.channels;
        for (int x = 0; x < warper.out_width; ++x, pixel += out.channels) {
          warper.compute(in, warp, pair, x, static_cast<int>(line % height),
                         [pixel](int c, float value) { pixel[c] = value; });
        }
      }
    });
  }};
}

Kernel apply_warps(const Problem& problem, Team team) {
  return with_field_type(problem.input().dtype, [&]<class Source>() {
    return apply_warps_to<Source>(Warper(problem), team);
  });
}

// The few draws of a batch are left to their reference loop.
const KernelDefs kernels{{&apply_warps_op, apply_warps, Layouts::either}};

}  // namespace
}  // namespace convolt::cpu
