#include "runtime/parameter_store.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "core/text.hpp"

namespace convolt {
namespace {

void expect_shape(const ParameterDef& def, const Tensor& values) {
  if (values.shape() != def.type.shape) {
    fail(ErrorCode::invalid_argument, "'{}' has the shape {}, but the values given have {}",
         def.name, to_string(def.type.shape), to_string(values.shape()));
  }
}

}  // namespace

void ParameterLayout::add(const ParameterDef& def, const std::optional<UpdateRule>& rule) {
  auto bank = std::find_if(banks.begin(), banks.end(), [&](const Bank& other) {
    return !other.table && other.dtype == def.type.dtype && other.statistics != def.trainable &&
           other.rule == rule;
  });
  if (bank == banks.end()) {
    bank = banks.insert(
        bank, {def.type.dtype, !def.trainable, rule, 0, fmt::format("bank{}", banks.size())});
  }
  entries.push_back({def, static_cast<int>(bank - banks.begin()), bank->size});
  // Aligned even in the narrowest type.
  bank->size += round_up(def.type.size(), int64_t{memory_alignment / 2});
}

void ParameterLayout::add_table(const ParameterDef& def, const std::optional<UpdateRule>& rule) {
  entries.push_back({def, static_cast<int>(banks.size())});
  banks.push_back({.rule = rule, .name = def.name, .table = true});
}

std::vector<std::string> ParameterLayout::buffers_of(const Bank& bank) const {
  if (!bank.rule) return {};
  std::vector<std::string> names = bank.rule->buffers();
  if (accumulates) names.emplace_back(buffer::gathered);
  return names;
}

ParameterStore::ParameterStore(Executor& executor, ParameterLayout layout, uint64_t seed,
                               TableSplitter splitter)
    : executor_(executor), layout_(std::move(layout)), splitter_(std::move(splitter)) {
  for (const Bank& bank : layout_.banks) {
    if (bank.table) continue;
    add_buffer(bank.weights(), bank, DType::f32);
    if (bank.dtype != DType::f32) add_buffer(bank.working_copy(), bank, bank.dtype);
    if (bank.statistics) add_buffer(bank.pending(), bank, DType::f32);
  }
  uint32_t site = 0;
  for (const Entry& entry : layout_.entries) {
    const Bank& bank = bank_of(entry);
    const ParameterDef& def = entry.def;
    if (bank.table) {
      add_table(def.name, entry).uniform(def.low, def.high, seed, site++).synchronize();
      continue;
    }
    bindings_[def.name] =
        slice(bank.dtype == DType::f32 ? bank.weights() : bank.working_copy(), entry, bank.dtype);
    if (bank.statistics) {
      bindings_[pending_binding(def.name)] = slice(bank.pending(), entry, DType::f32);
    }
    set_value(entry, uniform(def.type.shape, def.low, def.high,
                             Random(seed, RandomUse::initialization, site++)));
  }
}

void ParameterStore::prepare_training() {
  if (training_) return;
  for (const Entry& entry : layout_.entries) {
    const Bank& bank = bank_of(entry);
    if (!bank.rule) continue;
    const std::string& name = entry.def.name;
    if (bank.table) {
      for (const std::string& part : layout_.buffers_of(bank)) {
        add_table(bank.buffer(part), entry).synchronize();
      }
      continue;
    }
    add_buffer(bank.gradient(), bank, bank.dtype);
    bindings_[gradient_binding(name)] = slice(bank.gradient(), entry, bank.dtype);
    bindings_[part_binding(name, "weights")] = slice(bank.weights(), entry, DType::f32);
    for (const std::string& part : layout_.buffers_of(bank)) {
      add_buffer(bank.buffer(part), bank, DType::f32);
      bindings_[part_binding(name, part)] = slice(bank.buffer(part), entry, DType::f32);
    }
  }
  training_ = true;
}

void ParameterStore::add_buffer(const std::string& binding, const Bank& bank, DType dtype) {
  if (bindings_.contains(binding)) return;
  const std::size_t bytes = bank.size * size_of(dtype);
  buffers_.push_back(executor_.zeros(bytes));
  bindings_[binding] = buffers_.back().get();
  bytes_ += bytes;
}

ShardedTensor& ParameterStore::add_table(const std::string& binding, const Entry& entry) {
  if (!splitter_) fail(ErrorCode::unsupported, "'{}' is a table, which needs a network", binding);
  const Shape& shape = entry.def.type.shape;
  const auto [place, is_new] = tables_.try_emplace(binding, shape, splitter_(shape[0]));
  ShardedTensor& added = place->second;
  for (int i = 0, used = 0; i < std::ssize(added.split().sizes); ++i) {
    if (added.split().sizes[i] > 0) bindings_[shard_binding(binding, used++)] = added.shard_data(i);
  }
  if (is_new) bytes_ += entry.def.type.bytes();
  return added;
}

ShardedTensor& ParameterStore::table(const std::string& binding) {
  executor_.stream().synchronize();
  return tables_.at(binding);
}

std::vector<int64_t> ParameterStore::shard_rows(const std::string& binding) const {
  // The optimizer's buffers may not be there yet, but they are split as their table is.
  for (const Bank& bank : layout_.banks) {
    if (!bank.table) continue;
    const auto names_it = [&](const std::string& part) { return bank.buffer(part) == binding; };
    if (bank.name != binding && std::ranges::none_of(layout_.buffers_of(bank), names_it)) continue;
    std::vector<int64_t> rows = tables_.at(bank.name).split().sizes;
    std::erase(rows, 0);
    return rows;
  }
  return {};
}

void* ParameterStore::slice(const std::string& binding, const Entry& entry, DType dtype) const {
  return static_cast<std::byte*>(bindings_.at(binding)) + entry.offset * size_of(dtype);
}

const ParameterStore::Entry& ParameterStore::find(std::string_view name) const {
  for (const Entry& entry : layout_.entries) {
    if (entry.def.name == name) return entry;
  }
  std::vector<std::string> names;
  names.reserve(layout_.entries.size());
  for (const Entry& entry : layout_.entries) names.push_back(entry.def.name);
  fail(ErrorCode::invalid_argument, "the model has no parameter '{}'; {}", name,
       suggest(name, names));
}

Tensor ParameterStore::value(const Entry& entry) {
  if (is_table(entry)) return table(entry.def.name).to_host();
  const void* master = slice(bank_of(entry).weights(), entry, DType::f32);
  return executor_.download(master, entry.def.type.with(DType::f32)).to(DType::f32);
}

void ParameterStore::set_value(const Entry& entry, const Tensor& values) {
  expect_shape(entry.def, values);
  awaiting_data_.erase(entry.def.name);
  if (is_table(entry)) return table(entry.def.name).copy_from(values).synchronize();
  const Bank& bank = bank_of(entry);
  const Tensor master = values.to(DType::f32, entry.def.type.layout);
  executor_.upload(slice(bank.weights(), entry, DType::f32), master);
  if (bank.statistics) executor_.upload(slice(bank.pending(), entry, DType::f32), master);
  if (bank.dtype != DType::f32) {
    executor_.upload(slice(bank.working_copy(), entry, bank.dtype),
                     master.to(bank.dtype, master.layout()));
  }
}

Tensor ParameterStore::gradient(const Entry& entry) {
  const void* gradient = bindings_.at(gradient_binding(entry.def.name));
  return executor_.download(gradient, entry.def.type).to(DType::f32);
}

void ParameterStore::set_gradient(const Entry& entry, const Tensor& values) {
  expect_shape(entry.def, values);
  executor_.upload(bindings_.at(gradient_binding(entry.def.name)),
                   values.to(entry.def.type.dtype, entry.def.type.layout));
}

std::vector<std::string> ParameterStore::optimizer_buffers(const Entry& entry) const {
  return training_ ? layout_.buffers_of(bank_of(entry)) : std::vector<std::string>();
}

Tensor ParameterStore::optimizer_buffer(const Entry& entry, const std::string& name) {
  if (is_table(entry)) return table(bank_of(entry).buffer(name)).to_host();
  const void* buffer = slice(bank_of(entry).buffer(name), entry, DType::f32);
  return executor_.download(buffer, entry.def.type.with(DType::f32)).to(DType::f32);
}

void ParameterStore::set_optimizer_buffer(const Entry& entry, const std::string& name,
                                          const Tensor& values) {
  expect_shape(entry.def, values);
  if (is_table(entry)) return table(bank_of(entry).buffer(name)).copy_from(values).synchronize();
  executor_.upload(slice(bank_of(entry).buffer(name), entry, DType::f32),
                   values.to(DType::f32, entry.def.type.layout));
}

}  // namespace convolt
