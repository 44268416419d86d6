#include "ops/nn/detect.hpp"

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"
#include "ops/formula/rescale.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt {
namespace {

/// From the logits, and each point's x, y and stride.
Term decode(Term logits, Term x, Term y, Term stride) {
  using namespace term;
  using namespace box_coding;
  const Term channel = logits.channel();
  const Term distance =
      stride * (exp(if_less(logits, most_logit, logits, most_logit)) * reach - overhang);
  const Term origin = if_equal(channel, 0, x, if_equal(channel, 2, x, y));
  return if_less(channel, sides, if_less(channel, 2, origin - distance, origin + distance),
                 sigmoid(logits + prior));
}

ValueId add_decoding(ModuleBuilder& builder, const Pyramid& pyramid, ValueId logits) {
  ValueIds inputs{logits};
  Types types{builder.type(logits)};
  for (const auto member : {&GridPoint::x, &GridPoint::y, &GridPoint::stride}) {
    Tensor values({1, 1, pyramid.points});
    for (int i = 0; float& value : values.values()) value = pyramid.point(i++).*member;
    inputs.push_back(builder.constant(values));
    types.push_back(builder.type(inputs.back()));
  }
  FormulaBuilder formula(types);
  const Terms in{formula.input(0), formula.input(1), formula.input(2), formula.input(3)};
  return builder.add(rescale_op, formula.finish("decode", {decode(in[0], in[1], in[2], in[3])}),
                     inputs);
}

ValueIds build_detect(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  const Module& module = builder.module();
  const Shape image = module.shape(module.inputs[0].value);
  if (image.size() != 3 || inputs.size() > Pyramid::most_levels) {
    fail(ErrorCode::invalid_model, "expected a model of images, and at most {} maps",
         Pyramid::most_levels);
  }
  const int64_t channels = module.shape(inputs[0])[0];
  PyramidSettings settings{{image[1], image[2]}};
  ValueIds rows;
  int64_t points = 0;
  for (const ValueId input : inputs) {
    const Shape map = module.shape(input);
    if (map.size() != 3 || map[0] != channels || channels <= box_coding::sides) {
      fail(ErrorCode::invalid_model,
           "it reads {}; expected maps that all have 4 channels for a box, and then one for each "
           "class",
           to_string(map));
    }
    settings.sizes.insert(settings.sizes.end(), {map[1], map[2]});
    rows.push_back(builder.add(reshape_op, ReshapeSettings{{channels, map[1] * map[2]}}, {input}));
    points += map[1] * map[2];
  }
  if (points > 1 << 24)
    fail(ErrorCode::invalid_model, "its maps have {} positions; the limit is 2^24", points);
  builder.annotate(settings);
  return {
      add_decoding(builder, Pyramid(settings), builder.add(concat_op, ConcatSettings{2}, rows))};
}

const LayerDefs detect_layers{{.name = "detect", .build = build_detect, .joins = true}};

}  // namespace

Pyramid::Pyramid(const PyramidSettings& settings) {
  const Ints& sizes = settings.sizes;
  for (std::size_t i = 2; i < sizes.size(); i += 2) {
    const auto height = static_cast<int>(sizes[i]);
    const auto width = static_cast<int>(sizes[i + 1]);
    const float stride = static_cast<float>(sizes[1]) / static_cast<float>(width);
    levels[count++] = {points, width, height, stride,
                       static_cast<float>(sizes[0]) / static_cast<float>(height)};
    points += width * height;
    finest_stride = std::min(finest_stride, stride);
  }
}

}  // namespace convolt
