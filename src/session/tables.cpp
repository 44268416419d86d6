#include "session/tables.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "ops/nn/table.hpp"

namespace convolt {
namespace {

/// Returns how many shards took a table's place; 0 if there is none.
int64_t split_operands(Graph& graph, std::vector<ValueId>& operands,
                       const ParameterStore& parameters) {
  std::vector<ValueId> split;
  int64_t count = 0;
  for (const ValueId operand : operands) {
    const Value value = operand == no_value ? Value() : graph.values[operand];
    const std::vector<int64_t> rows = parameters.shard_rows(value.binding);
    if (rows.empty()) split.push_back(operand);
    for (int i = 0; i < std::ssize(rows); ++i) {
      const Shape shape = with_batch(rows[i], without_batch(value.type.shape));
      split.push_back(graph.bound(shard_binding(value.binding, i), value.type.with(shape)));
    }
    count = std::max(count, std::ssize(rows));
  }
  operands = std::move(split);
  return count;
}

}  // namespace

void check_tables(const Module& module, const Recipe& recipe) {
  const Augmentation& augment = recipe.augment;
  const bool augments = augment.flip || augment.shift > 0 || augment.cutout > 0 ||
                        recipe.test_augment.flip || recipe.test_augment.shift > 0;
  for (const ParameterDef& def : module.parameters) {
    if (!def.is_table) continue;
    const ModuleLayer& layer = module.layer(def.layer);
    if (recipe.accumulate > 1) {
      fail(ErrorCode::invalid_model,
           "{} can't gather gradients over batches; leave 'accumulate' out", layer.describe());
    }
    if (augments && module.graph.type(layer.inputs[0]).dtype == DType::i32) {
      fail(ErrorCode::invalid_model, "{} takes indices, which can't be augmented",
           layer.describe());
    }
  }
}

TableSplitter table_splitter(std::vector<TableShard> shards, const Device& device) {
  if (shards.empty()) shards.push_back({device});
  if (std::ssize(shards) > Table::max_shards) {
    fail(ErrorCode::invalid_argument, "a table can't have {} shards; expected at most {}",
         shards.size(), Table::max_shards);
  }
  double total = 0;
  for (const TableShard& shard : shards) {
    total += shard.share;
    if (!(shard.share > 0) || !std::isfinite(total)) {
      fail(ErrorCode::invalid_argument, "a shard's share is {}; expected more than 0", shard.share);
    }
    if (shard.device.is_gpu() && !device.is_gpu()) {
      fail(ErrorCode::invalid_argument, "a network on '{}' can't keep a table on {}", device.name(),
           shard.device.name());
    }
  }
  // An empty shard on the GPU has those on the CPU pinned, and so within its reach.
  shards.push_back({device, 0});
  return [shards, total](int64_t rows) {
    Split split;
    double shares = 0;
    int64_t given = 0;
    for (const TableShard& shard : shards) {
      shares += shard.share;
      split.devices.push_back(shard.device);
      split.sizes.push_back(std::llround(shares / total * static_cast<double>(rows)) - given);
      given += split.sizes.back();
    }
    return split;
  };
}

void split_tables(Graph& graph, const ParameterStore& parameters) {
  for (Node& node : graph.nodes) {
    const int64_t shards = split_operands(graph, node.inputs, parameters);
    if (shards == 0) continue;
    split_operands(graph, node.outputs, parameters);
    node.attrs.set(Shards{static_cast<int>(shards)});
  }
}

Tensor table_gradient(Program& program, const ParameterDef& table) {
  Tensor whole(table.type.shape);
  if (!program.has(gradient_binding(table.name))) return whole;
  const Tensor indices = program.read(rows_binding(table.layer));
  const Tensor sums = program.read(gradient_binding(table.name));
  const int64_t width = sums.shape()[1];
  for (int64_t i = 0; i < indices.size(); ++i) {
    const auto row = whole.values().subspan(indices.values<int32_t>()[i] * width, width);
    std::ranges::transform(row, sums.values().subspan(i * width), row.begin(), std::plus());
  }
  return whole;
}

}  // namespace convolt
