#pragma once

#include "runtime/program.hpp"

namespace convolt {

/// Parameters that lie side by side in flat buffers, so that one kernel updates them all.
struct Bank {
  DType dtype = DType::f32;  ///< Of the working copy and the gradients.
  bool trainable = true;     ///< Else it holds running statistics.
  int64_t size = 0;          ///< With zeros after each parameter that keep the next one aligned.
  std::string name;          ///< What its buffers' bindings start with.

  std::string weights() const { return name + ":weights"; }
  std::string working_copy() const { return name + ":working"; }  ///< Unless `dtype` is f32.
  std::string gradient() const { return gradient_binding(name); }
  std::string velocity() const { return name + ":velocity"; }
  std::string buffer(const std::string& kind) const { return name + ":" + kind; }
  std::string pending() const { return pending_binding(name); }
};

/// Sorts parameters into banks by their type and by whether they are trainable.
struct ParameterLayout {
  struct Entry {
    ParameterDef def;
    int bank = 0;
    int64_t offset = 0;
  };

  explicit ParameterLayout(const std::vector<ParameterDef>& parameters);

  std::vector<Entry> entries;
  std::vector<Bank> banks;
};

/// A network's parameters on its device: float32 masters, and copies in the type that kernels read.
class ParameterStore {
 public:
  using Entry = ParameterLayout::Entry;

  /// Draws each parameter's starting values, the same on every device.
  ParameterStore(Executor& executor, ParameterLayout layout, uint64_t seed);

  /// Adds gradients and the optimizer's state, which inference has no need of.
  void prepare_training(bool with_velocity);

  const ParameterLayout& layout() const { return layout_; }
  const Bindings& bindings() const { return bindings_; }
  std::size_t bytes() const { return bytes_; }

  /// Throws `ErrorCode::invalid_argument`, suggesting the nearest name.
  const Entry& find(std::string_view name) const;

  /// Tensors go in in any type and layout, and come out as float32, channels first.
  Tensor value(const Entry& entry);
  void set_value(const Entry& entry, const Tensor& values);

  /// These two need `prepare_training`, and leave the loss scale in.
  Tensor gradient(const Entry& entry);
  void set_gradient(const Entry& entry, const Tensor& values);

  /// The names of what the optimizer keeps for this parameter, each in the parameter's shape. There
  /// are none before `prepare_training`.
  std::vector<std::string> optimizer_buffers(const Entry& entry) const;
  Tensor optimizer_buffer(const Entry& entry, const std::string& name);
  void set_optimizer_buffer(const Entry& entry, const std::string& name, const Tensor& values);

 private:
  void add_buffer(const std::string& binding, const Bank& bank, DType dtype);
  void* slice(const std::string& binding, const Entry& entry, DType dtype) const;
  const Bank& bank_of(const Entry& entry) const { return layout_.banks[entry.bank]; }

  Executor& executor_;
  ParameterLayout layout_;
  std::vector<Buffer> buffers_;
  Bindings bindings_;
  std::size_t bytes_ = 0;
};

}  // namespace convolt
