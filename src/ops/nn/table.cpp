#include "ops/nn/table.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "ops/definition.hpp"
#include "ops/input/load_batch.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt {
namespace {

void load_indices(Operands& operands) {
  const BatchSampler sampler = BatchSampler::of(operands.problem());
  const int64_t batch = operands.problem().output().shape[0];
  const int64_t size = operands.problem().output().size() / batch;
  auto* labels = operands.raw_output<int32_t>(LoadBatch::batch_labels);
  for (int64_t n = 0; n < batch; ++n) {
    const int64_t example = sampler.example(operands.raw_input<StepState>(LoadBatch::state),
                                            operands.raw_input<int32_t>(LoadBatch::order), n);
    std::copy_n(operands.raw_input<int32_t>(LoadBatch::examples) + example * size, size,
                operands.raw_output<int32_t>(LoadBatch::x) + n * size);
    if (labels != nullptr) labels[n] = operands.raw_input<int32_t>(LoadBatch::labels)[example];
  }
}

void take_rows(Operands& operands) {
  const Table table = Table::in(operands, 1);
  const auto* indices = operands.raw_input<int32_t>(0);
  const int64_t first = indices == nullptr ? operands.attrs().get<RowRange>().first : 0;
  const auto rows = operands.output();
  for (int64_t i = 0; i < std::ssize(rows) / table.width; ++i) {
    std::copy_n(table.row(indices == nullptr ? first + i : indices[i]), table.width,
                &rows[i * table.width]);
  }
}

void take_rows_gradient(Backprop& backprop) {
  if (!backprop.wants(1)) return;
  const Node& node = backprop.node();
  RowGradients gradients(backprop.graph(), node.layer, node.input(0));
  backprop.pass_on(1, gradients.add(node.input(1), backprop.output_gradient()));
}

void sort_indices(Operands& operands) {
  const auto* indices = operands.raw_input<int32_t>(0);
  const std::span places(operands.raw_output<int32_t>(1), operands.problem().input().size());
  const auto index_at = [indices](int32_t place) { return indices[place]; };
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, index_at);
  std::ranges::transform(places, operands.raw_output<int32_t>(0), index_at);
}

void sum_rows(Operands& operands) {
  const int64_t width = operands.problem().output().shape[1];
  const int64_t per_row = operands.attrs().get<PerRow>().count;
  const auto* sorted = operands.raw_input<int32_t>(SumRows::sorted);
  const auto factors = operands.input(SumRows::factors);
  const auto scaled = operands.input(SumRows::scaled);
  const auto plain = operands.input(SumRows::plain);
  const auto sums = operands.output();
  for (int64_t i = 0, head = 0; i < operands.problem().input().size(); ++i) {
    if (sorted[i] != sorted[head]) head = i;
    const int64_t place = operands.raw_input<int32_t>(SumRows::places)[i];
    const int64_t beyond = place - std::ssize(factors);
    const int64_t row = (beyond >= 0 ? beyond : place / per_row) * width;
    for (int64_t c = 0; c < width; ++c) {
      sums[head * width + c] +=
          beyond >= 0 ? plain[row + c] : factors[place] * (scaled.empty() ? 1 : scaled[row + c]);
    }
  }
}

void update_rows(Operands& operands) {
  const StepState& state = *operands.raw_input<StepState>(UpdateRows::state);
  if (!state.updates_weights()) return;
  const UpdateRule rule = operands.attrs().get<UpdateRule>();
  const auto step = RowStep<double>::of(rule, state);
  const auto* sorted = operands.raw_input<int32_t>(UpdateRows::sorted);
  const auto* sums = operands.raw_input<float>(UpdateRows::sums);
  std::vector<Table> tables;
  for (int which = 0; which <= std::ssize(rule.buffers()); ++which) {
    tables.push_back(Table::in(operands, UpdateRows::tables, which));
  }
  const int64_t width = tables[0].width;
  std::vector<float*> rows;
  for (int64_t i = 0; i < operands.problem().input(UpdateRows::sorted).size(); ++i) {
    if (i > 0 && sorted[i] == sorted[i - 1]) continue;
    rows.clear();
    for (const Table& table : tables) rows.push_back(table.row(sorted[i]));
    for (int64_t c = 0; c < width; ++c) {
      double values[3] = {};
      for (std::size_t t = 0; t < rows.size(); ++t) values[t] = rows[t][c];
      step.apply(rule, sums[i * width + c], values[0], values[1], values[2]);
      for (std::size_t t = 0; t < rows.size(); ++t) rows[t][c] = static_cast<float>(values[t]);
    }
  }
}

Types infer_rows(const Problem& problem) {
  const TensorType& table = problem.input(1);
  const int64_t rows =
      problem.input().present() ? problem.input().size() : problem.attrs.get<RowRange>().count;
  return {table.with(with_batch(rows, without_batch(table.shape)))};
}

void specialize_rows(const Specialization& lowering) {
  lowering.graph.values[lowering.node.output()].type.dtype = lowering.dtype;
}

/// With indices, the rows keep their axes until the `reshape` that follows.
OnnxNames rows_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  if (problem.input().present()) return {onnx.add("Gather", {in[1], in[0]})};
  const auto [first, count] = problem.attrs.get<RowRange>();
  if (count == problem.input(1).shape[0]) return in;
  return {onnx.add("Slice", {in[0], onnx.integers({first}), onnx.integers({first + count})})};
}

ValueIds build_embedding(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType indices = builder.type(inputs[0]);
  if (indices.dtype != DType::i32 || indices.rank() > 4) {
    fail(ErrorCode::invalid_model,
         "it takes indices with 1 to 3 axes, so it has to read a network's input");
  }
  const int64_t count = keys.integer("count");
  const int64_t features = keys.integer("features");
  builder.limit_indices(inputs[0], count);
  // With a deviation of 1, as PyTorch's has.
  const ValueId table = builder.parameter("weight", ParameterRole::weight, {count, features},
                                          -std::numbers::sqrt3, std::numbers::sqrt3, true);
  const ValueId rows = builder.add(take_rows_op, {}, {inputs[0], table});
  const ValueId by_place = builder.add(
      reshape_op, ReshapeSettings{joined(without_batch(indices.shape), {features})}, {rows});
  Ints order{0, indices.rank()};  // The features become the channels.
  for (int axis = 1; axis < indices.rank(); ++axis) order.push_back(axis);
  return builder.add_node(permute_op, PermuteSettings{order}, {by_place});
}

const LayerDefs table_layers{
    {.name = "embedding",
     .keys = {{"count", KeyKind::integer, {}, 1}, {"features", KeyKind::integer, {}, 1}},
     .build = build_embedding,
     .takes_indices = true}};

}  // namespace

const OpDef load_indices_op{"load_indices", load_indices};
const OpDef take_rows_op{.name = "take_rows",
                         .reference = take_rows,
                         .gradient = take_rows_gradient,
                         .infer = infer_rows,
                         .specialize = specialize_rows,
                         .onnx = rows_to_onnx};
const OpDef sort_indices_op{"sort_indices", sort_indices};
const OpDef sum_rows_op{"sum_rows", sum_rows};
const OpDef update_rows_op{"update_rows", update_rows};

Table Table::of(const Problem& problem, int slot) {
  Table table;
  table.shards = problem.attrs.get_or_default<Shards>().count;
  table.width = problem.input(slot).size() / problem.input(slot).shape[0];
  for (int i = 1; i < table.shards; ++i) {
    table.firsts[i] = table.firsts[i - 1] + problem.input(slot + i - 1).shape[0];
  }
  return table;
}

Table Table::in(const Operands& operands, int slot, int which) {
  return of(operands.problem(), slot).at(slot, which, [&](int own) {
    return operands.raw_input<float>(own);
  });
}

RowGradients::RowGradients(Graph& graph, std::string layer, ValueId indices, IndexList kind)
    : graph_(graph), layer_(std::move(layer)) {
  const TensorType list{DType::i32, {graph.type(indices).size()}};
  // With nothing but bound outputs, it can run on a lane of its own.
  sorted_ = graph.bound(rows_binding(layer_), list);
  places_ = graph.bound(layer_ + ":places", list);
  graph.nodes.push_back(
      {&sort_indices_op, kind, {indices}, {sorted_, places_}, Segment::backward, layer_});
}

ValueId RowGradients::add(ValueId table, ValueId plain, ValueId factors, ValueId scaled,
                          int64_t per_row) {
  const Value known = graph_.values[table];
  const Shape shape{round_up(graph_.type(sorted_).size(), 8),
                    known.type.size() / known.type.shape[0]};
  const ValueId sums = graph_.bound(gradient_binding(known.binding), {DType::f32, shape});
  graph_.nodes.push_back({&sum_rows_op,
                          PerRow{per_row},
                          {sorted_, places_, factors, scaled, plain},
                          {sums},
                          Segment::backward,
                          layer_});
  return sums;
}

}  // namespace convolt
