#include "session/weights/parameter_store.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/sampling.hpp"
#include "core/text.hpp"
#include "ops/optim/average.hpp"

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
  if (def.is_table) {
    entries.push_back({def, static_cast<int>(banks.size())});
    return banks.push_back({.rule = rule, .name = def.name, .table = true});
  }
  auto bank = std::find_if(banks.begin(), banks.end(), [&](const Bank& other) {
    return !other.table && other.dtype == def.type.dtype &&
           other.statistics != def.is_trainable() && other.rule == rule;
  });
  if (bank == banks.end()) {
    bank = banks.insert(
        bank, {def.type.dtype, !def.is_trainable(), rule, 0, fmt::format("bank{}", banks.size())});
  }
  entries.push_back({def, static_cast<int>(bank - banks.begin()), bank->size});
  // Aligned even in the narrowest type.
  bank->size += round_up(def.type.size(), int64_t{memory_alignment / 2});
}

std::vector<std::string> ParameterLayout::buffers_of(const Bank& bank) const {
  std::vector<std::string> names = bank.rule ? bank.rule->buffers() : std::vector<std::string>();
  if (bank.rule && accumulates) names.emplace_back(buffer::gathered);
  if (bank.is_averaged) names.emplace_back(buffer::average);
  return names;
}

std::size_t ParameterLayout::bytes(bool training) const {
  std::size_t total = 0;
  for (const Entry& entry : entries) {
    const Bank& bank = banks[entry.bank];
    std::size_t as_read = 1;  // How many copies there are in each type.
    std::size_t as_floats = 0;
    if (training) {
      as_read += bank.rule && !bank.table ? 1 : 0;
      as_floats =
          (bank.dtype != DType::f32 ? 1 : 0) + (bank.statistics ? 1 : 0) + buffers_of(bank).size();
    }
    total += as_read * entry.def.type.bytes() + as_floats * entry.def.type.with(DType::f32).bytes();
  }
  return total;
}

ParameterStore::ParameterStore(Executor& executor, ParameterLayout layout, uint64_t seed,
                               Initializer initializer, TableSplitter splitter)
    : executor_(executor),
      layout_(std::move(layout)),
      seed_(seed),
      initializer_(std::move(initializer)),
      is_set_(layout_.entries.size()),
      on_host_(layout_.entries.size()),
      splitter_(std::move(splitter)) {
  int64_t needed = 0;
  for (const Entry& entry : layout_.entries) {
    places_[entry.def.name] = index_of(entry);
    if (is_table(entry)) {
      add_table(entry.def.name, entry);
    } else {
      needed += static_cast<int64_t>(entry.def.type.bytes());
    }
    if (const DeviceInfo& device = executor.backend().info(); needed > device.memory_bytes) {
      fail(ErrorCode::out_of_memory, "{} has {} of memory, but the weights take {} or more",
           device.name, format_bytes(device.memory_bytes), format_bytes(needed));
    }
  }
}

void ParameterStore::draw_if_unset(const Entry& entry) {
  const std::size_t index = index_of(entry);
  if (is_set_[index]) return;
  const ParameterDef& def = entry.def;
  const auto site = static_cast<uint32_t>(index);
  const bool awaits_data = awaiting_data_.contains(def.name);
  if (const std::optional<Tensor> values = initializer_(index)) {
    set_value(entry, *values);
  } else if (is_table(entry)) {
    table(def.name).uniform(def.low, def.high, seed_, site).synchronize();
  } else {
    set_value(entry, uniform(def.type.shape, def.low, def.high,
                             Random(seed_, RandomUse::initialization, site)));
  }
  is_set_[index] = true;
  if (awaits_data) await_data(entry);
}

Bindings ParameterStore::bindings_for(const Graph& graph, Buffer& passing) {
  std::map<const Entry*, bool> is_kept;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      const auto place =
          input == no_value ? places_.end() : places_.find(graph.values[input].binding);
      if (place == places_.end() || copy_bindings_.contains(place->first)) continue;
      is_kept[&layout_.entries[place->second]] |= node.segment != Segment::setup;
    }
  }
  for (const Entry& entry : layout_.entries) {
    if (is_table(entry)) draw_if_unset(entry);
  }
  std::vector<const Entry*> kept;
  std::vector<const Entry*> passed;
  for (const auto& [entry, keeps] : is_kept) (keeps ? kept : passed).push_back(entry);

  copies_.push_back(upload_copies(kept, copy_bindings_, copy_bytes_));
  Bindings bindings = copy_bindings_;
  std::size_t passing_bytes = 0;
  passing = upload_copies(passed, bindings, passing_bytes);
  bindings.insert(bindings_.begin(), bindings_.end());
  return bindings;
}

/// Nothing writes to the values on the host, so they may be the very ones that the Module holds.
void ParameterStore::adopt_stored(std::vector<const Entry*> entries) {
  std::erase_if(entries, [&](const Entry* entry) {
    return !entry->def.stored || is_set_[index_of(*entry)] || is_table(*entry);
  });
  run_tasks(std::ssize(entries), [&](int64_t i) {
    const ParameterDef& def = entries[i]->def;
    const Tensor master = def.stored().to(DType::f32, def.type.layout);
    expect_shape(def, master);
    on_host_[index_of(*entries[i])] = Launch::is_aligned(master.data()) ? master : master.clone();
  });
  for (const Entry* entry : entries) is_set_[index_of(*entry)] = true;
}

/// In one block, whose size it adds to `bytes`. The CPU reads float32 values where they are.
Buffer ParameterStore::upload_copies(const std::vector<const Entry*>& entries, Bindings& bindings,
                                     std::size_t& bytes) {
  const auto is_in_place = [&](const Entry* entry) {
    return executor_.backend().shares_host_memory() && entry->def.type.dtype == DType::f32;
  };
  adopt_stored(entries);
  std::size_t size = 0;
  for (const Entry* entry : entries)
    size += is_in_place(entry) ? 0 : round_up(entry->def.type.bytes(), memory_alignment);
  Buffer block = size == 0 ? nullptr : executor_.backend().allocate(size);
  std::byte* next = block.get();
  Bindings added;
  for (const Entry* entry : entries) {
    draw_if_unset(*entry);
    const TensorType& type = entry->def.type;
    Tensor& master = on_host_[index_of(*entry)];
    added[entry->def.name] = is_in_place(entry) ? master.data() : next;
    if (is_in_place(entry)) continue;
    executor_.upload(next, master.to(type.dtype, type.layout));
    next += round_up(type.bytes(), memory_alignment);
  }
  bindings.merge(added);
  bytes += size;
  return block;
}

std::size_t ParameterStore::bytes() const {
  std::size_t total = bytes_ + copy_bytes_;
  if (!executor_.backend().shares_host_memory()) return total;
  for (const Tensor& master : on_host_) total += master.bytes();
  return total;
}

void ParameterStore::make_resident() {
  if (resident_) return;
  // First, so that no stale copy is left if the memory runs out.
  copy_bindings_.clear();
  copies_.clear();
  copy_bytes_ = 0;
  for (const Bank& bank : layout_.banks) {
    if (bank.table) continue;
    add_buffer(bank.weights(), bank, DType::f32);
    if (bank.dtype != DType::f32) add_buffer(bank.working_copy(), bank, bank.dtype);
    if (bank.statistics) add_buffer(bank.pending(), bank, DType::f32);
  }
  resident_ = true;

  for (const Entry& entry : layout_.entries) {
    const Bank& bank = bank_of(entry);
    const std::string& name = entry.def.name;
    if (const Tensor master = std::exchange(on_host_[index_of(entry)], {}); !master.empty())
      upload(entry, master);
    draw_if_unset(entry);
    if (bank.table) continue;
    bindings_[name] =
        slice(bank.dtype == DType::f32 ? bank.weights() : bank.working_copy(), entry, bank.dtype);
    if (bank.statistics)
      bindings_[pending_binding(name)] = slice(bank.pending(), entry, DType::f32);
  }
}

void ParameterStore::prepare_training() {
  if (training_) return;
  make_resident();
  for (const Entry& entry : layout_.entries) {
    const Bank& bank = bank_of(entry);
    const std::string& name = entry.def.name;
    if (bank.table) {
      for (const std::string& part : layout_.buffers_of(bank)) {
        add_table(bank.buffer(part), entry).synchronize();
      }
      continue;
    }
    if (bank.rule) {
      add_buffer(bank.gradient(), bank, bank.dtype);
      bindings_[gradient_binding(name)] = slice(bank.gradient(), entry, bank.dtype);
      bindings_[part_binding(name, "weights")] = slice(bank.weights(), entry, DType::f32);
    }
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
  if (const auto place = places_.find(name); place != places_.end())
    return layout_.entries[place->second];
  std::vector<std::string> names;
  names.reserve(layout_.entries.size());
  for (const Entry& entry : layout_.entries) names.push_back(entry.def.name);
  fail(ErrorCode::invalid_argument, "the model has no parameter '{}'; {}", name,
       suggest(name, names));
}

Tensor ParameterStore::value(const Entry& entry) {
  draw_if_unset(entry);
  if (is_table(entry)) return table(entry.def.name).to_host();
  if (!resident_) return on_host_[index_of(entry)].to(DType::f32).clone();
  const void* master = slice(bank_of(entry).weights(), entry, DType::f32);
  return executor_.download(master, entry.def.type.with(DType::f32)).to(DType::f32);
}

void ParameterStore::set_value(const Entry& entry, const Tensor& values) {
  expect_shape(entry.def, values);
  awaiting_data_.erase(entry.def.name);
  is_set_[index_of(entry)] = true;
  if (is_table(entry)) return table(entry.def.name).copy_from(values).synchronize();
  const Tensor master = values.to(DType::f32, entry.def.type.layout);
  if (resident_) return upload(entry, master);
  on_host_[index_of(entry)] = master.data() == values.data() ? master.clone() : master;
}

void ParameterStore::upload(const Entry& entry, const Tensor& master) {
  const Bank& bank = bank_of(entry);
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
