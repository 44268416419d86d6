#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/device_tensor.hpp"

namespace convolt {

/// What an `Operator` is prepared for.
struct OperatorOptions {
  bool gradients = false;  ///< Also prepares `backward`, and makes `forward` keep what that needs.
  bool training = false;   ///< Dropout drops, and batch norm takes the batch's statistics.
  std::uint64_t seed = 0;  ///< Of dropout.

  Tuning tuning = Tuning::quick;
  bool deterministic = false;  ///< Only kernels that give the same bits on every run.
  bool fuse = true;            ///< Off, each of several layers runs as a kernel of its own.
  bool tensor_cores = true;    ///< Convolutions and matrix products may use them.
  bool tf32 = false;           ///< And for that may round float32 factors to 10 bits.
  std::optional<std::size_t> workspace_limit;  ///< The most scratch bytes of each such product.
};

/// A tensor that an operator reads or writes.
struct OperandInfo {
  enum class Role {
    input,            ///< "x"; or "x0", "x1" and so on.
    parameter,        ///< "weight", "bias".
    statistic,        ///< "running_mean", "running_var": updated in place in training.
    output,           ///< "y".
    output_gradient,  ///< "dy".
    gradient,         ///< "dx", "dweight", "dbias".
  };

  std::string name;
  Role role = Role::input;
  TensorSpec spec;
};

/// A tensor for the operand of this name.
struct Operand {
  std::string_view name;
  DeviceTensor tensor;
};

/// Each output becomes alpha × the result + beta × what it held. A beta of 0 never reads it.
struct Blend {
  double alpha = 1;
  double beta = 0;
};

/// A layer, or a few in a row, made ready to run on the caller's tensors with a network's kernels.
///
///     Operator pool(stream, "max_pool: {kernel: 3}", x.spec(), {.gradients = true});
///     pool.forward({{"x", x}, {"y", y}});
///     pool.backward({{"dy", dy}, {"dx", dx}});
///
/// Calls enqueue their work on the stream and never wait, so a CUDA graph can capture them; the
/// operator must outlive that graph. An output may be an input's memory. A call that is refused has
/// changed nothing.
class CONVOLT_API Operator {
 public:
  /// `layers` is written as in a model file: "softmax: {axis: -1}", or with commas between several.
  /// `x` has a batch axis and a floating-point type; the other operands take its layout.
  Operator(const DeviceStream& stream, std::string_view layers, const TensorSpec& x,
           const OperatorOptions& options = {});

  /// Also for the layers that join two inputs or more: "add", "mul" and "concat".
  Operator(const DeviceStream& stream, std::string_view layers,
           const std::vector<TensorSpec>& inputs, const OperatorOptions& options = {});

  Operator(Operator&&) noexcept;
  Operator& operator=(Operator&&) noexcept;
  ~Operator();

  /// Where several layers have a weight, each name starts with its layer's: "0.weight",
  /// "0.dweight".
  const std::vector<OperandInfo>& operands() const;
  /// What the operand of this name must be. Throws, listing the names, if there is none.
  const TensorSpec& spec(std::string_view operand) const;

  /// Takes every input, parameter and statistic, and "y".
  void forward(const std::vector<Operand>& operands, Blend blend = {});

  /// Takes "dy" and the gradients wanted, and computes only those. It reads the tensors of the last
  /// `forward`, which must still be as that left them.
  void backward(const std::vector<Operand>& operands, Blend blend = {});

  /// What runs, in order: "conv_pool+bias+relu".
  std::vector<std::string> kernels() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace convolt
