#pragma once

#include "convolt/tensor.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// Operands for timing and checking a problem's kernels. Floats start random, since zeros run
/// faster than real data does.
class TrialOperands {
 public:
  TrialOperands(Backend& backend, Stream& stream, const Problem& problem);

  /// See `time_work`.
  double time(const Kernel& kernel, double to_beat = 1e9);

  /// Runs it once, and waits.
  void run(const Kernel& kernel);

  /// Repeats `pattern`, which has the input's type, all through its memory.
  void fill_input(int slot, const Tensor& pattern);

  /// Makes every example of input 0 like its first.
  void repeat_first_example();

  /// Fills them with NaN.
  void spoil_outputs();

  /// `count` elements from `first` on, in the order of memory.
  std::vector<double> read_output(int slot, int64_t first, int64_t count);

  /// Single elements of output 0.
  std::vector<double> pick_from_output(std::span<const int64_t> offsets);

 private:
  std::vector<double> download(const std::byte* memory, DType dtype, int64_t count);
  void* filled(const TensorType& type);
  void fill(void* memory, const TensorType& type, const Tensor& pattern);
  void repeat(void* memory, const TensorType& type, std::size_t period);
  void with_work(const Kernel& kernel, const std::function<void(const Work&)>& use);

  Backend& backend_;
  Stream& stream_;
  Problem problem_;
  std::vector<Buffer> buffers_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace convolt
