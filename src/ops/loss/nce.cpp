#include "ops/loss/nce.hpp"

#include <algorithm>
#include <numeric>

#include "ops/definition.hpp"
#include "ops/input/batch_slice.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/table.hpp"
#include "ops/tensor/join.hpp"

namespace convolt {
namespace {

/// Inference takes about so many weights out of the table at a time.
constexpr int64_t chunk_size = 1 << 22;

void draw_noise(Operands& operands) {
  using Slot = NoiseDraw;
  const NoiseDraw draw = NoiseDraw::of(operands.problem());
  auto* samples = operands.raw_output<int32_t>(Slot::samples);
  auto* noise = operands.raw_output<int32_t>(Slot::noise);
  const auto expected = operands.output(Slot::expected);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    samples[i] = draw.sample(
        i, *operands.raw_input<StepState>(Slot::state), operands.raw_input<int32_t>(Slot::labels),
        operands.raw_input<float>(Slot::keep), operands.raw_input<int32_t>(Slot::alias));
    expected[i] = draw.log_factor + operands.raw_input<float>(Slot::log_share)[samples[i]];
    if (noise != nullptr && i >= draw.batch) noise[i - draw.batch] = samples[i];
  }
}

/// The term of one sample, given its product with the example.
LossTerm<double> term_of(Operands& operands, double product, int64_t sample, bool is_label) {
  const double logit = product + operands.raw_input<float>(Contrast::biases)[sample] -
                       operands.raw_input<float>(Contrast::expected)[sample];
  auto term = LossTerm<double>::of(true, logit, is_label ? 1 : 0);
  term.slope *= operands.raw_input<StepState>(Contrast::state)->loss_scale /
                static_cast<double>(operands.problem().input().shape[0]);
  return term;
}

void contrast_shared(Operands& operands) {
  const auto products = operands.input(Contrast::values);
  const auto losses = operands.output(Contrast::losses);
  const auto dproducts = operands.output(Contrast::dvalues);
  const int64_t draws = std::ssize(products) / std::ssize(losses);
  for (int64_t i = 0; i < std::ssize(products); ++i) {
    const auto term = term_of(operands, products[i], std::ssize(losses) + i % draws, false);
    losses[i / draws] += term.loss;
    dproducts[i] = term.slope;
  }
}

void contrast_own(Operands& operands) {
  const Table table = Table::in(operands, Contrast::table);
  const int64_t per_row = operands.attrs().get<PerRow>().count;
  const auto x = operands.input(Contrast::values);
  const auto losses = operands.output(Contrast::losses);
  const auto dx = operands.output(Contrast::dvalues);
  const auto slopes = operands.output(Contrast::slopes);
  std::ranges::copy(operands.input(Contrast::earlier_losses), losses.begin());
  std::ranges::copy(operands.input(Contrast::earlier_dx), dx.begin());
  for (int64_t i = 0; i < std::ssize(slopes); ++i) {
    const int64_t first = i / per_row * table.width;
    const float* row = table.row(operands.raw_input<int32_t>(Contrast::samples)[i]);
    const double product = std::inner_product(row, row + table.width, &x[first], 0.0);
    const auto term = term_of(operands, product, i, i % per_row == 0);
    losses[i / per_row] += term.loss;
    slopes[i] = term.slope;
    for (int64_t c = 0; c < table.width; ++c) dx[first + c] += term.slope * row[c];
  }
}

ValueId build(LayerBuilder& builder, const Keys& keys, std::span<const ValueId> inputs) {
  const TensorType x = builder.type(inputs[0]);
  expect_features(x);
  const int64_t classes = keys.integer("features");
  const int64_t width = x.shape[1];
  const double bound = 1 / std::sqrt(static_cast<double>(width));
  // The exponentials of the scores start out adding up to about z.
  const double level = std::log(keys.number("z") / static_cast<double>(classes));
  const ValueId weight = builder.parameter("weight", {DType::f32, {classes, width}}, -bound, bound);
  const ValueId bias = builder.parameter("bias", {DType::f32, {classes}}, level, level);
  builder.statistic("noise", {DType::f32, {classes}}, 1);

  std::vector<ValueId> chunks;
  constexpr int64_t most_chunks = 256;
  const int64_t rows = round_up(std::max(chunk_size / width, ceil_div(classes, most_chunks)), 8);
  for (int64_t first = 0; first < classes; first += rows) {
    const int64_t count = std::min(rows, classes - first);
    const auto take = [&](ValueId table, Shape shape) {
      return builder.add(take_rows_op, RowRange{first, count}, {no_value, table},
                         x.with(std::move(shape)));
    };
    chunks.push_back(builder.add(linear_op, {},
                                 {inputs[0], take(weight, {count, width}), take(bias, {count})},
                                 x.with(Shape{x.shape[0], count})));
  }
  if (chunks.size() == 1) return chunks[0];
  return builder.add(concat_op, {}, chunks, x.with(Shape{x.shape[0], classes}));
}

const LayerDefs layers{{"nce",
                        {{"features", KeyKind::integer, {}, 1},
                         {"samples", KeyKind::integer, int64_t{100}, 1, 1 << 20},
                         {"shared", KeyKind::flag, true},
                         {"z", KeyKind::number, 1.0, 1e-30, 1e30}},
                        build}};

}  // namespace

const OpDef draw_noise_op{"draw_noise", draw_noise};
const OpDef contrast_shared_op{"contrast_shared", contrast_shared};
const OpDef contrast_own_op{"contrast_own", contrast_own};

AliasTable AliasTable::of(std::span<const float> counts) {
  const auto size = static_cast<int32_t>(counts.size());
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  AliasTable table{std::vector<float>(size, 1)};
  std::vector<double> mass;  // In units of one class's slot.
  std::vector<int32_t> light;
  std::vector<int32_t> heavy;
  for (int32_t i = 0; i < size; ++i) {
    table.alias.push_back(i);
    table.log_share.push_back(static_cast<float>(std::log(counts[i] / total)));
    mass.push_back(counts[i] / total * size);
    (mass[i] < 1 ? light : heavy).push_back(i);
  }
  // A heavy class fills up a light one's slot. Those left at the end are whole but for rounding.
  while (!light.empty() && !heavy.empty()) {
    const int32_t taker = light.back();
    const int32_t donor = heavy.back();
    light.pop_back();
    table.keep[taker] = static_cast<float>(mass[taker]);
    table.alias[taker] = donor;
    mass[donor] -= 1 - mass[taker];
    if (mass[donor] >= 1) continue;
    heavy.pop_back();
    light.push_back(donor);
  }
  return table;
}

NoiseDraw NoiseDraw::of(const Problem& problem) {
  const auto settings = problem.attrs.get<NoiseSettings>();
  const auto slice = problem.attrs.get<BatchSlice>();
  return {.site = static_cast<uint32_t>(settings.site),
          .classes = static_cast<uint32_t>(problem.input(keep).size()),
          .batch = problem.input(labels).size(),
          .per_row = settings.per_row,
          .log_factor = static_cast<float>(settings.log_factor),
          .first_draw = settings.per_row == 1 ? slice.others : slice.first * settings.per_row};
}

std::vector<ValueId> add_nce_loss(Graph& graph, const Layer& layer, int index, ValueId x,
                                  ValueId labels, ValueId losses, ValueId dx,
                                  const std::vector<std::string>& trained) {
  const TensorType type = graph.type(x);
  const int64_t batch = type.shape[0];
  const int64_t classes = layer.keys.integer("features");
  const int64_t draws = layer.keys.integer("samples");
  const bool shared = layer.keys.flag("shared");
  const int64_t per_row = shared ? 1 : 1 + draws;
  const TensorType list{DType::f32, {batch * per_row + (shared ? draws : 0)}};
  if (list.size() >= int64_t{1} << 30) {
    fail(ErrorCode::invalid_model, "{}: a batch would have {} samples; expected fewer than 2^30",
         layer.origin, list.size());
  }

  Segment segment = Segment::loss;
  const auto add = [&](const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
                       std::vector<ValueId> outputs) {
    graph.nodes.push_back(
        {&op, std::move(attrs), std::move(inputs), std::move(outputs), segment, layer.name});
  };
  const auto result_of = [&](const OpDef& op, std::vector<ValueId> inputs, TensorType output) {
    const ValueId result = graph.add_value(std::move(output));
    add(op, {}, std::move(inputs), {result});
    return result;
  };
  const TensorType by_class{DType::f32, {classes}};
  const ValueId weight =
      graph.bound(layer.name + ".weight", {DType::f32, {classes, type.shape[1]}});
  const ValueId bias = graph.bound(layer.name + ".bias", by_class);
  const ValueId state = state_of(graph);

  const ValueId samples = graph.add_value(list.with(DType::i32));
  const ValueId expected = graph.add_value(list);
  const ValueId noise = shared ? graph.add_value({DType::i32, {draws}}) : no_value;
  add(draw_noise_op,
      {NoiseSettings{index, per_row, std::log(layer.keys.number("z") * static_cast<double>(draws))},
       BatchSlice{}},
      {labels, state, graph.bound(binding::noise_keep, by_class),
       graph.bound(binding::noise_alias, by_class.with(DType::i32)),
       graph.bound(binding::noise_log_share, by_class)},
      {samples, expected, noise});
  const ValueId biases = result_of(take_rows_op, {samples, bias}, list);

  const TensorType noise_rows = type.with(Shape{draws, type.shape[1]});
  ValueId noise_losses = no_value;
  ValueId noise_dx = no_value;
  ValueId dproducts = no_value;
  if (shared) {
    const ValueId rows = result_of(take_rows_op, {noise, weight}, noise_rows);
    const ValueId products = result_of(linear_op, {x, rows}, type.with(Shape{batch, draws}));
    noise_losses = graph.add_value(graph.type(losses));
    dproducts = graph.add_value(graph.type(products));
    add(contrast_shared_op, {}, {products, biases, expected, state}, {noise_losses, dproducts});
    noise_dx = result_of(linear_data_grad_op, {dproducts, rows}, type);
  }
  const ValueId slopes = graph.add_value({DType::f32, {batch * per_row}});
  add(contrast_own_op, PerRow{per_row},
      {x, biases, expected, state, samples, noise_losses, noise_dx, weight}, {losses, dx, slopes});

  const auto is_trained = [&](ValueId table) {
    return std::ranges::count(trained, graph.values[table].binding) > 0;
  };
  if (!is_trained(weight) && !is_trained(bias)) return {};
  segment = Segment::backward;
  RowGradients gradients(graph, layer.name, samples);
  std::vector<ValueId> sums;
  if (is_trained(bias)) {
    const ValueId plain =
        shared ? result_of(channel_sum_op, {dproducts}, type.with(Shape{draws})) : no_value;
    sums.push_back(gradients.add(bias, plain, slopes));
  }
  if (is_trained(weight)) {
    const ValueId plain =
        shared ? result_of(linear_weight_grad_op, {dproducts, x}, noise_rows) : no_value;
    sums.push_back(gradients.add(weight, plain, slopes, x, per_row));
  }
  return sums;
}

}  // namespace convolt
