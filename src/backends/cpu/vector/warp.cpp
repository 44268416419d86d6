#include "ops/input/warp.hpp"

#include "backends/cpu/vector/kernels.hpp"
#include "ops/input/mosaic.hpp"

namespace convolt::cpu {
namespace {

/// Inlining all that the painter calls keeps its pixels in registers.
template <class Painter>
[[gnu::flatten]] void paint_row(const Painter& painter, int64_t row) {
  const int height = painter.canvas.height;
  painter({row / height, static_cast<int>(row % height)});
}

template <class Painter>
Kernel paint(const Problem& problem, Team team) {
  return {[plan = Painter(problem, Layout::channels_last), team](const Launch& launch) {
    Painter painter = plan;
    painter.bind(launch);
    const Extents out = painter.canvas.out;
    team.for_elements(16 * out.size())
        .balance(out.batch * painter.canvas.height,
                 [&](int64_t row, int) { paint_row(painter, row); });
  }};
}

Kernel apply_warps(const Problem& problem, Team team) {
  return with_field_type(problem.input().dtype, [&]<class Source>() {
    return paint<PaintWarps<Source, float>>(problem, team);
  });
}

Kernel paint_mosaics(const Problem& problem, Team team) {
  return with_sample_type(problem.input().dtype, [&]<class Source>() {
    return paint<PaintMosaics<Source, float>>(problem, team);
  });
}

// The few draws of a batch are left to their reference loop.
const KernelDefs kernels{{&apply_warps_op, apply_warps, Layouts::either},
                         {&paint_mosaics_op, paint_mosaics, Layouts::either}};

}  // namespace
}  // namespace convolt::cpu
