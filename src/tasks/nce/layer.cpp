#include "tasks/nce/layer.hpp"

#include "ops/definition.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/table.hpp"
#include "ops/tensor/concat.hpp"

namespace convolt {
namespace {

/// Inference takes about so many weights out of the table at a time.
constexpr int64_t chunk_size = 1 << 22;

ValueIds build(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  expect_features(x);
  builder.annotate(
      NceSettings{keys.integer("samples"), keys.flag("shared"), keys.number("z"), builder.site()});
  const int64_t classes = keys.integer("features");
  const int64_t width = x.shape[1];
  const double bound = 1 / std::sqrt(static_cast<double>(width));
  // The exponentials of the scores start out adding up to about z.
  const double level = std::log(keys.number("z") / static_cast<double>(classes));
  const ValueId weight =
      builder.parameter("weight", ParameterRole::weight, {classes, width}, -bound, bound, true);
  const ValueId bias =
      builder.parameter("bias", ParameterRole::bias, {classes}, level, level, true);
  builder.parameter("noise", ParameterRole::statistic, {classes}, 1, 1, true);

  ValueIds chunks;
  constexpr int64_t most_chunks = 256;
  const int64_t rows = round_up(std::max(chunk_size / width, ceil_div(classes, most_chunks)), 8);
  for (int64_t first = 0; first < classes; first += rows) {
    const auto take = [&](ValueId table) {
      return builder.add(take_rows_op, RowRange{first, std::min(rows, classes - first)},
                         {no_value, table});
    };
    chunks.push_back(builder.add(linear_op, {}, {inputs[0], take(weight), take(bias)}));
  }
  return chunks.size() == 1 ? chunks : builder.add_node(concat_op, ConcatSettings{}, chunks);
}

const LayerDefs layers{{"nce",
                        {{"features", KeyKind::integer, {}, 1},
                         {"samples", KeyKind::integer, int64_t{100}, 1, 1 << 20},
                         {"shared", KeyKind::flag, true},
                         {"z", KeyKind::number, 1.0, 1e-30, 1e30}},
                        build}};

}  // namespace
}  // namespace convolt
