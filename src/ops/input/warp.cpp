#include "ops/input/warp.hpp"

#include "ops/definition.hpp"
#include "ops/input/batch_slice.hpp"

namespace convolt {
namespace {

void draw(Operands& operands) {
  const WarpSampler sampler = WarpSampler::of(operands.problem());
  const auto* state = operands.raw_input<StepState>(LoadBatch::state);
  const auto* order = operands.raw_input<int32_t>(LoadBatch::order);
  const auto labels = operands.output(LoadBatch::batch_labels);
  for (int64_t n = 0; n < operands.problem().output().shape[0]; ++n) {
    operands.raw_output<Warp>(LoadBatch::x)[n] = sampler.draw(state, order, n);
    if (labels.empty()) continue;
    labels[n] = operands.raw_input<int32_t>(LoadBatch::labels)[sampler.example(state, order, n)];
  }
}

void apply(Operands& operands) {
  with_field_type(operands.problem().input().dtype,
                  [&]<class Source>() { run_painter<PaintWarps<Source, double>>(operands); });
}

}  // namespace

const OpDef draw_warps_op{"draw_warps", draw};
const OpDef apply_warps_op{"apply_warps", apply};

WarpSettings WarpSettings::of(const Augmentation& augment) {
  const ColorJitter& color = augment.color;
  return {augment.vertical_flip, augment.rotate, augment.scale.min, augment.scale.max,
          color.brightness,      color.contrast, color.saturation,  color.hue,
          augment.mixup,         augment.cutmix, augment.mosaic};
}

WarpSampler WarpSampler::of(const Problem& problem) {
  return {BatchSampler::of(problem), problem.attrs.get<WarpSettings>(),
          problem.output().shape[0] + problem.attrs.get<BatchSlice>().others};
}

}  // namespace convolt
