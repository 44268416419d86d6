#include "session/tables.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "ops/loss/nce.hpp"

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

void check_tables(const Blueprint& blueprint) {
  const Recipe& recipe = blueprint.recipe;
  for (int i = 0; i < std::ssize(blueprint.layers); ++i) {
    const Layer& layer = blueprint.layers[i];
    const auto refuse = [&](bool wrong, std::string_view reason) {
      if (!wrong) return;
      fail(ErrorCode::invalid_model, "{}: layer '{}' ({}) {}", layer.origin, layer.name,
           layer.def->name, reason);
    };
    if (!has_tables(layer)) continue;
    refuse(recipe.accumulate > 1, "can't gather gradients over batches; leave 'accumulate' out");
    if (layer.def->name == "embedding") {
      const Augmentation& augment = recipe.augment;
      refuse(augment.flip || augment.shift > 0 || augment.cutout > 0 || recipe.test_augment.flip ||
                 recipe.test_augment.shift > 0,
             "takes indices, which can't be augmented");
      continue;
    }
    refuse(i + 1 < std::ssize(blueprint.layers), "is also the loss, so it has to be the last");
    refuse(recipe.loss != Loss::cross_entropy || recipe.label_smoothing != 0 ||
               !recipe.class_weights.empty(),
           "has a loss of its own; leave out 'loss', 'label_smoothing' and 'class_weights'");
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

Tensor checked_indices(const Tensor& inputs, int64_t count) {
  // Beyond these a float no longer tells neighbouring indices apart.
  const DType dtype = inputs.dtype();
  const int digits = dtype == DType::f32    ? 24
                     : dtype == DType::f16  ? 11
                     : dtype == DType::bf16 ? 8
                                            : 53;
  const auto end = static_cast<double>(std::min(count, int64_t{1} << digits));
  const int64_t batch = inputs.shape()[0];
  constexpr int64_t at_once = 1 << 12;
  for (int64_t first = 0; first < batch; first += at_once) {
    const Tensor part = inputs.rows(first, std::min(at_once, batch - first)).to(DType::f64);
    const std::span<const double> values = part.values<double>();
    const auto wrong = std::ranges::find_if_not(
        values, [end](double x) { return x >= 0 && x < end && x == std::floor(x); });
    if (wrong == values.end()) continue;
    fail(
        ErrorCode::invalid_argument,
        "example {} has the index {}; expected a whole number from 0 to {}, for an embedding of {} "
        "rows and indices in {}",
        first + (wrong - values.begin()) / (inputs.size() / batch), *wrong, end - 1, count,
        name_of(dtype));
  }
  return inputs.to(DType::i32);
}

Tensor table_gradient(Program& program, const ParameterDef& table) {
  Tensor whole(table.type.shape);
  if (!program.has(gradient_binding(table.name))) return whole;
  const Tensor indices = program.read(rows_binding(table.name.substr(0, table.name.rfind('.'))));
  const Tensor sums = program.read(gradient_binding(table.name));
  const int64_t width = sums.shape()[1];
  for (int64_t i = 0; i < indices.size(); ++i) {
    const auto row = whole.values().subspan(indices.values<int32_t>()[i] * width, width);
    std::ranges::transform(row, sums.values().subspan(i * width), row.begin(), std::plus());
  }
  return whole;
}

void Noise::set(Executor& executor, const std::string& name, const Tensor& counts) {
  const Tensor floats = counts.to(DType::f32);
  const std::span<const float> values = floats.values();
  const auto wrong =
      std::ranges::find_if_not(values, [](float x) { return x > 0 && x < INFINITY; });
  if (wrong != values.end()) {
    fail(ErrorCode::invalid_argument,
         "'{}' has the count {} for class {}; expected more than 0, since a class that is never "
         "drawn is never learned",
         name, *wrong, wrong - values.begin());
  }
  const AliasTable table = AliasTable::of(values);
  const auto upload = [&](const char* key, const auto& list) {
    const Tensor tensor = Tensor::view(list.data(), {std::ssize(list)});
    void*& memory = bindings_[key];
    if (memory == nullptr) memory = buffers_.emplace_back(executor.zeros(tensor.bytes())).get();
    executor.upload(memory, tensor);
  };
  upload(binding::noise_keep, table.keep);
  upload(binding::noise_alias, table.alias);
  upload(binding::noise_log_share, table.log_share);
}

}  // namespace convolt
