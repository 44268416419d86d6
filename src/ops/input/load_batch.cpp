#include "ops/input/load_batch.hpp"

#include "ops/definition.hpp"
#include "ops/input/batch_slice.hpp"

namespace convolt {
namespace {

void load(Operands& operands) {
  const Problem& problem = operands.problem();
  const BatchSampler sampler = BatchSampler::of(problem);
  const Extents out = problem.output().with(Layout::channels_first).extents();
  const auto* state = operands.raw_input<StepState>(LoadBatch::state);
  const auto* order = operands.raw_input<int32_t>(LoadBatch::order);
  const auto normalization = operands.input(LoadBatch::normalization);
  const auto x = operands.output(LoadBatch::x);
  const auto labels = operands.output(LoadBatch::batch_labels);
  const auto value_at = [&](int64_t example, int64_t c, int64_t position) {
    const int64_t offset = sampler.examples.offset(example, c, position);
    const double value = with_sample_type(problem.input().dtype, [&]<class T>() {
      return sample_value(operands.raw_input<T>(LoadBatch::examples)[offset]);
    });
    return normalization.empty() ? value
                                 : value * normalization[c] + normalization[out.channels + c];
  };
  for (int64_t n = 0; n < out.batch; ++n) {
    const int64_t example = sampler.example(state, order, n);
    const ImageChange change = sampler.change(state, order, n);
    if (!labels.empty()) labels[n] = operands.raw_input<int32_t>(LoadBatch::labels)[example];
    for (int p = 0; p < out.positions; ++p) {
      const int64_t source = sampler.source(change, p / sampler.width, p % sampler.width);
      for (int64_t c = 0; c < out.channels && source >= 0; ++c) {
        x[out.offset(n, c, p)] = value_at(example, c, source);
      }
    }
  }
}

}  // namespace

const OpDef load_batch_op{"load_batch", load};

LoadSettings LoadSettings::of(const Augmentation& augment) {
  return {.flip = augment.flip,
          .shift = augment.shift,
          .cutout = augment.cutout,
          .alternate = augment.alternate,
          .is_cropped = augment.resized_crop.has_value()};
}

LoadSettings LoadSettings::of(const TestAugmentation& augment) {
  return {.flip = augment.flip,
          .shift = augment.shift,
          .views = static_cast<int>(view_weights(augment).size())};
}

std::vector<double> view_weights(const TestAugmentation& augment) {
  const std::size_t flips = augment.flip ? 2 : 1;
  std::vector<double> weights(flips, (augment.shift > 0 ? 0.5 : 1) / flips);
  if (augment.shift > 0) weights.resize(3 * flips, 0.25 / flips);
  return weights;
}

int row_width(const TensorType& type) {
  return static_cast<int>(type.rank() == 4 ? type.shape[3] : type.extents().positions);
}

BatchSampler BatchSampler::of(const Problem& problem) {
  const TensorType& type = problem.input();
  BatchSampler sampler;
  sampler.examples = type.extents();
  sampler.width = row_width(type);
  sampler.height = static_cast<int>(sampler.examples.positions / sampler.width);
  const auto settings = problem.attrs.get<LoadSettings>();
  sampler.augment = {settings.flip, settings.shift, settings.cutout, settings.alternate};
  sampler.views = settings.views;
  sampler.window = settings.window;
  sampler.first_example = problem.attrs.get<BatchSlice>().first;
  return sampler;
}

}  // namespace convolt
