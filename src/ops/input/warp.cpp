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
  const Warper warper(operands.problem());
  const Extents out = operands.problem().output().with(Layout::channels_first).extents();
  const auto batch = operands.output();
  with_field_type(operands.problem().input().dtype, [&]<class Source>() {
    const WarpInputs<Source> in{operands.raw_input<Source>(ApplyWarps::examples),
                                operands.raw_input<float>(ApplyWarps::normalization),
                                operands.raw_input<StepState>(ApplyWarps::state),
                                operands.raw_input<int32_t>(ApplyWarps::order),
                                operands.raw_input<Warp>(ApplyWarps::warps)};
    for (int64_t n = 0; n < out.batch; ++n) {
      for (int p = 0; p < out.positions; ++p) {
        warper.compute(in, in.warps[n], warper.pair_at(in, n), p % warper.out_width,
                       p / warper.out_width,
                       [&](int c, float value) { batch[out.offset(n, c, p)] = value; });
      }
    }
  });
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

Warper::Warper(const Problem& problem)
    : out(problem.output().extents()),
      out_width(static_cast<int>(problem.output().rank() == 4 ? problem.output().shape[3]
                                                              : out.positions)),
      sampler_(WarpSampler::of(problem)),
      field_(problem.attrs.get<WarpedField>()),
      to_input_x_(static_cast<float>(field_.width) / static_cast<float>(out_width)),
      to_input_y_(static_cast<double>(field_.height) * out_width / out.positions),
      changes_colors_(field_.kind == Warped::image && sampler_.settings.changes_colors()) {}

}  // namespace convolt
