#pragma once

#include "runtime/program.hpp"
#include "session/operator/device_state.hpp"
#include "session/operator/operator_graph.hpp"
#include "session/operator/staging.hpp"
#include "session/session.hpp"

namespace convolt {

/// A session that works on `stream`, and keeps no weights.
Session operator_session(std::shared_ptr<const Module> module, const DeviceStream& stream,
                         const OperatorOptions& options);

/// An operator's program, and the way from the caller's tensors to what its kernels expect: aligned
/// memory, and outputs that overlap nothing and are simply overwritten. A tensor that falls short
/// of that is staged in memory of our own.
class PreparedOperator {
 public:
  /// `session` and `staging` must outlive it.
  PreparedOperator(Session& session, Staging& staging, DeviceState state,
                   const std::vector<TensorSpec>& inputs, const OperatorOptions& options);

  const std::vector<OperandInfo>& operands() const { return operands_; }
  std::size_t index_of(std::string_view operand) const;
  const Graph& graph() const { return program_->graph(); }

  /// Without `redraw`, dropout repeats its last mask.
  void forward(const std::vector<Operand>& operands, Blend blend, bool redraw = true);
  void backward(const std::vector<Operand>& operands, Blend blend);

 private:
  using Given = std::vector<const DeviceTensor*>;  ///< By operand; null if it is left out.

  struct Slot {
    ValueId value = no_value;
    std::optional<DeviceTensor> in_use;  ///< The caller's tensor, unless it was given to be staged.
    void* staged = nullptr;
  };

  const DeviceStream& stream() const { return state_.stream(); }
  Given check(const std::vector<Operand>& operands, Segment segment) const;
  bool is_written(std::size_t operand) const;
  void run(Segment segment, const Given& given, Blend blend, const std::vector<bool>& nodes);
  void stage(std::size_t operand, const DeviceTensor* contents);
  void unstage(std::size_t operand, const DeviceTensor& tensor, Blend blend);

  Staging& staging_;
  DeviceState state_;
  bool training_;
  bool gradients_;
  bool in_place_ = false;  ///< Its one kernel can write each element where it read it.
  bool has_run_ = false;
  std::vector<OperandInfo> operands_;
  std::vector<Slot> slots_;
  std::shared_ptr<Program> program_;
};

}  // namespace convolt
