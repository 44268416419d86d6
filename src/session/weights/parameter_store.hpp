#pragma once

#include <set>

#include "convolt/sharded_tensor.hpp"
#include "ir/module.hpp"
#include "ops/optim/optimizer.hpp"
#include "runtime/program.hpp"

namespace convolt {

/// The binding of the float32 masters ("weights") or of one of the optimizer's buffers, for a
/// whole bank or for one parameter.
inline std::string part_binding(const std::string& owner, const std::string& part) {
  return owner + ":" + part;
}

/// The binding of a shard of a table, or of one of the optimizer's buffers for it.
inline std::string shard_binding(const std::string& whole, int shard) {
  return whole + "#" + std::to_string(shard);
}

/// Splits a table of so many rows along them.
using TableSplitter = std::function<Split(int64_t rows)>;

/// Parameters that lie side by side in flat buffers, so that one kernel updates them all.
struct Bank {
  DType dtype = DType::f32;        ///< Of the working copy and the gradients.
  bool statistics = false;         ///< It holds running statistics.
  std::optional<UpdateRule> rule;  ///< Unset for those, and for frozen parameters.
  int64_t size = 0;    ///< With zeros after each parameter that keep the next one aligned.
  std::string name;    ///< What its buffers' bindings start with.
  bool table = false;  ///< It is a single table, which has no flat buffers; see ops/nn/table.hpp.
  bool is_averaged = false;

  std::string weights() const { return part_binding(name, "weights"); }
  std::string working_copy() const { return name + ":working"; }  ///< Unless `dtype` is f32.
  std::string gradient() const { return gradient_binding(name); }
  std::string buffer(const std::string& kind) const { return part_binding(name, kind); }
  std::string pending() const { return pending_binding(name); }
};

/// Sorts parameters into banks by their type and by how they are updated.
struct ParameterLayout {
  struct Entry {
    ParameterDef def;
    int bank = 0;
    int64_t offset = 0;
  };

  void add(const ParameterDef& def, const std::optional<UpdateRule>& rule);

  /// The names of the float32 buffers that training keeps for each of the bank's parameters.
  std::vector<std::string> buffers_of(const Bank& bank) const;

  /// Of the parameters as kernels read them, or else with all that training keeps for them.
  std::size_t bytes(bool training) const;

  std::vector<Entry> entries;
  std::vector<Bank> banks;
  bool accumulates = false;  ///< Gradients are gathered over several batches.
};

/// A network's parameters.
///
/// At first their float32 values stay on the host, each drawn only if it is read before it is set,
/// and a program for inference gets just those that it reads, in its own type. Once they are to
/// change they become resident: float32 masters on the device, beside copies in the kernels' type.
/// Tables are always where their shards are.
class ParameterStore {
 public:
  using Entry = ParameterLayout::Entry;

  /// The starting values of the entry with this index, unless they are uniform.
  using Initializer = std::function<std::optional<Tensor>(std::size_t entry)>;

  /// Starting values are the same on every device.
  ParameterStore(Executor& executor, ParameterLayout layout, uint64_t seed, Initializer initializer,
                 TableSplitter splitter);

  bool is_resident() const { return resident_; }

  /// Ends the memory that `bindings_for` gave.
  void make_resident();

  /// Also adds gradients and the optimizer's state.
  void prepare_training();

  /// Before they are resident: memory for the parameters that the graph reads. What only its setup
  /// segment reads goes into `passing`, which the caller may free once that has run.
  Bindings bindings_for(const Graph& graph, Buffer& passing);

  const ParameterLayout& layout() const { return layout_; }
  const Bindings& bindings() const { return bindings_; }

  /// Of the device's memory.
  std::size_t bytes() const;

  /// Throws `ErrorCode::invalid_argument`, suggesting the nearest name.
  const Entry& find(std::string_view name) const;

  /// Tensors go in in any type and layout, and come out as float32, channels first.
  Tensor value(const Entry& entry);

  /// After `bindings_for`, they have to be resident for programs to see the change.
  void set_value(const Entry& entry, const Tensor& values);

  /// Marks a parameter whose starting values come from data, until `set_value` gives it any.
  void await_data(const Entry& entry) { awaiting_data_.insert(entry.def.name); }
  const std::set<std::string>& awaiting_data() const { return awaiting_data_; }

  /// Whether it has a gradient: it is neither frozen nor a running statistic.
  bool is_trained(const Entry& entry) const { return bank_of(entry).rule.has_value(); }

  bool is_table(const Entry& entry) const { return bank_of(entry).table; }
  bool has_tables() const { return !tables_.empty(); }

  /// The rows of each shard that has any, if this is the binding of a table or of its buffer.
  std::vector<int64_t> shard_rows(const std::string& binding) const;

  /// These two need `prepare_training`, leave the loss scale in, and take no table.
  Tensor gradient(const Entry& entry);
  void set_gradient(const Entry& entry, const Tensor& values);

  /// The names of what the optimizer keeps for this parameter, each in the parameter's shape. There
  /// are none before `prepare_training`.
  std::vector<std::string> optimizer_buffers(const Entry& entry) const;
  Tensor optimizer_buffer(const Entry& entry, const std::string& name);
  void set_optimizer_buffer(const Entry& entry, const std::string& name, const Tensor& values);

 private:
  std::size_t index_of(const Entry& entry) const { return &entry - layout_.entries.data(); }
  void draw_if_unset(const Entry& entry);
  void adopt_stored(std::vector<const Entry*> entries);
  void upload(const Entry& entry, const Tensor& master);
  Buffer upload_copies(const std::vector<const Entry*>& entries, Bindings& bindings,
                       std::size_t& bytes);
  void add_buffer(const std::string& binding, const Bank& bank, DType dtype);
  ShardedTensor& add_table(const std::string& binding, const Entry& entry);

  /// Once the steps taken so far are done with it.
  ShardedTensor& table(const std::string& binding);

  void* slice(const std::string& binding, const Entry& entry, DType dtype) const;
  const Bank& bank_of(const Entry& entry) const { return layout_.banks[entry.bank]; }

  Executor& executor_;
  ParameterLayout layout_;
  uint64_t seed_;
  Initializer initializer_;
  std::map<std::string, std::size_t, std::less<>> places_;  ///< Of the entries, by name.
  std::vector<bool> is_set_;
  std::vector<Tensor> on_host_;  ///< Until they are resident.
  std::vector<Buffer> copies_;   ///< Likewise.
  Bindings copy_bindings_;
  std::size_t copy_bytes_ = 0;
  bool resident_ = false;
  std::vector<Buffer> buffers_;
  TableSplitter splitter_;
  std::map<std::string, ShardedTensor> tables_;  ///< By binding.
  Bindings bindings_;
  std::size_t bytes_ = 0;
  bool training_ = false;
  std::set<std::string> awaiting_data_;
};

}  // namespace convolt
