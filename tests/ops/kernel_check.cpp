#include "ops/kernel_check.hpp"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/convert.hpp"
#include "ir/operands.hpp"
#include "ops/optim/step_state.hpp"
#include "runtime/result_check.hpp"

namespace convolt::test {
namespace {

/// Buffers between guards, in one block that goes to the device and back as a whole. All of it
/// starts as 0xFF, which is NaN in every type.
class Guarded {
 public:
  /// Returns the buffer's index.
  int add(std::size_t bytes) {
    buffers_.push_back({image_.size(), bytes});
    image_.resize(round_up(image_.size() + bytes + guard, guard), 0xFF);
    return static_cast<int>(buffers_.size()) - 1;
  }

  int add(const Tensor& contents) {
    const int index = add(contents.bytes());
    if (!contents.empty())
      std::memcpy(&image_[buffers_[index].offset], contents.data(), contents.bytes());
    return index;
  }

  void upload(Executor& executor) {
    if (memory_ == nullptr) memory_ = executor.backend().allocate(image_.size());
    executor.stream().copy(memory_.get(), image_.data(), image_.size());
  }

  void download(Executor& executor) {
    found_.resize(image_.size());
    executor.stream().copy(found_.data(), memory_.get(), found_.size());
    executor.stream().synchronize();
  }

  void* on_device(int index) const {
    return buffers_[index].bytes == 0 ? nullptr : memory_.get() + buffers_[index].offset;
  }

  Tensor found(int index, const TensorType& type) const {
    return Tensor::view(&found_[buffers_[index].offset], type.shape, type.dtype, type.layout);
  }

  bool is_unchanged(int index) const {
    return is_unchanged(buffers_[index].offset, buffers_[index].offset + buffers_[index].bytes);
  }

  bool guards_hold() const {
    std::size_t start = 0;
    for (const auto [offset, bytes] : buffers_) {
      if (!is_unchanged(start, offset)) return false;
      start = offset + bytes;
    }
    return is_unchanged(start, image_.size());
  }

 private:
  static constexpr std::size_t guard = 1024;

  struct Range {
    std::size_t offset, bytes;
  };

  bool is_unchanged(std::size_t start, std::size_t end) const {
    return std::memcmp(&found_[start], &image_[start], end - start) == 0;
  }

  std::vector<uint8_t> image_ = std::vector<uint8_t>(guard, 0xFF);
  std::vector<uint8_t> found_;
  std::vector<Range> buffers_;
  Buffer memory_;
};

/// Room for a rounding of the result and of one value before it, or for a sum in float32.
double tolerance_of(DType dtype) {
  if (dtype == DType::f64) return 0x1p-36;
  return dtype == DType::bf16 ? 0x1p-6 : dtype == DType::f16 ? 0x1p-9 : 0x1p-15;
}

/// The error allowed is relative to the value and to the tensor's typical size, since a sum may
/// cancel.
testing::AssertionResult agree(const Tensor& found, const Tensor& expected, double tolerance,
                               NonFinite non_finite = NonFinite::same) {
  const Tensor wide_found = found.to(DType::f64);
  const Tensor wide_expected = expected.to(DType::f64);
  const auto a = wide_found.values<double>();
  const auto b = wide_expected.values<double>();
  double squares = 0;
  for (const double value : b) squares += std::isfinite(value) ? value * value : 0;
  const double typical = std::sqrt(squares / static_cast<double>(b.size()));
  const double smallest = expected.dtype() == DType::f16 ? 0x1p-24 : 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    if (non_finite == NonFinite::kept && !std::isfinite(a[i])) continue;
    const double allowed = tolerance * (std::abs(b[i]) + typical) + smallest;
    const bool same = std::isfinite(b[i]) ? std::abs(a[i] - b[i]) <= allowed
                                          : a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]));
    if (!same) {
      return testing::AssertionFailure()
             << "element " << i << " is " << a[i] << ", expected " << b[i] << " within " << allowed;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult same_state(const Tensor& found, const Tensor& expected) {
  StepState a;
  StepState b;
  std::memcpy(&a, found.data(), sizeof a);
  std::memcpy(&b, expected.data(), sizeof b);
  for (const auto sum :
       {&StepState::loss_sum, &StepState::gradient_squares, &StepState::clip_factor}) {
    const bool both_nan = std::isnan(a.*sum) && std::isnan(b.*sum);
    if (both_nan || std::abs(a.*sum - b.*sum) <= 1e-6 * std::abs(b.*sum)) a.*sum = b.*sum;
  }
  return agree(Tensor::view(&a, expected.shape(), DType::u8), expected, 0);
}

testing::AssertionResult matches(const Problem& problem, const Tensor& found,
                                 const Tensor& expected, NonFinite non_finite) {
  if (type_of(expected) == state_type()) return same_state(found, expected);
  if (!is_floating(expected.dtype())) return agree(found, expected, 0);
  // A float32 by-product of a product in 16 bits, such as its sums, may be taken after rounding.
  const bool rounded = problem.flops() > 0;
  return agree(found, expected, tolerance_of(rounded ? problem.input().dtype : expected.dtype()),
               non_finite);
}

std::vector<void*> addresses(std::vector<Tensor>& tensors) {
  std::vector<void*> result;
  result.reserve(tensors.size());
  for (Tensor& tensor : tensors) result.push_back(tensor.empty() ? nullptr : tensor.data());
  return result;
}

/// One problem's operands on the device, and what they have to hold after a run.
class Trial {
 public:
  Trial(Executor& executor, const Problem& problem, HostOperands& operands, NonFinite non_finite)
      : executor_(executor),
        problem_(problem),
        non_finite_(non_finite),
        expected_(operands.outputs) {
    const std::vector<void*> host_inputs = addresses(operands.inputs);
    const std::vector<void*> host_outputs = addresses(operands.outputs);
    for (const Tensor& input : operands.inputs) inputs_.push_back(start_.add(input));
    for (std::size_t slot = 0; slot < host_outputs.size(); ++slot) {
      const auto shared = std::find(host_inputs.begin(), host_inputs.end(), host_outputs[slot]);
      outputs_.push_back(shared != host_inputs.end() ? inputs_[shared - host_inputs.begin()]
                                                     : start_.add(expected_[slot].bytes()));
    }
    // What an operator may leave as it is, such as weights after an overflow, starts as a NaN.
    for (Tensor& output : operands.outputs) {
      if (output.empty() || std::count(host_inputs.begin(), host_inputs.end(), output.data()) > 0) {
        continue;
      }
      std::memset(output.data(), 0xFF, output.bytes());
    }
    Operands::run(problem, host_inputs, host_outputs);
  }

  void check(const Kernel& kernel) {
    Guarded memory = start_;
    // The second run finds the scratch memory as the first left it, and is a recording.
    Guarded own;
    const int scratch = own.add(kernel.scratch_bytes);
    const int constants = own.add(kernel.constant_bytes);
    own.upload(executor_);
    for (const bool recorded : {false, true}) {
      memory.upload(executor_);
      const std::vector<void*> inputs = places(memory, inputs_);
      const std::vector<void*> outputs = places(memory, outputs_);
      const Launch launch{inputs, outputs, own.on_device(scratch), own.on_device(constants),
                          &executor_.stream()};
      if (kernel.setup) kernel.setup(launch);
      const Work work = [&] { kernel.enqueue(launch); };
      const Work run = recorded ? launch.stream->record(work) : work;
      run();
      memory.download(executor_);
      compare(memory);
      if (testing::Test::HasFailure()) break;
    }
    own.download(executor_);
    EXPECT_TRUE(own.guards_hold()) << "scratch overrun";
  }

 private:
  static std::vector<void*> places(const Guarded& memory, const std::vector<int>& buffers) {
    std::vector<void*> all;
    all.reserve(buffers.size());
    for (const int buffer : buffers) all.push_back(memory.on_device(buffer));
    return all;
  }

  void compare(const Guarded& memory) {
    for (std::size_t slot = 0; slot < outputs_.size(); ++slot) {
      if (expected_[slot].empty()) continue;
      const Tensor found = memory.found(outputs_[slot], type_of(expected_[slot]));
      EXPECT_TRUE(matches(problem_, found, expected_[slot], non_finite_)) << "in output " << slot;
    }
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (std::ranges::count(outputs_, inputs_[slot]) > 0) continue;
      EXPECT_TRUE(memory.is_unchanged(inputs_[slot])) << "input " << slot << " changed";
    }
    EXPECT_TRUE(memory.guards_hold()) << "operand overrun";
  }

  Executor& executor_;
  const Problem& problem_;
  NonFinite non_finite_;
  std::vector<Tensor> expected_;
  Guarded start_;
  std::vector<int> inputs_;  ///< Buffers of that, as the next are.
  std::vector<int> outputs_;
};

/// Whether the tuner would find the kernel wrong, and never take it.
bool is_refused(Executor& executor, const Problem& problem, const KernelOptions& options,
                const Kernel& kernel) {
  if (!ProductSamples::covers(problem)) return false;
  TrialOperands operands(executor.backend(), executor.stream(), problem);
  return ResultCheck(problem, options, operands).fault_of(kernel).has_value();
}

/// The first failure that `work` reports, which then doesn't count.
std::optional<std::string> failure_of(const Work& work) {
  testing::TestPartResultArray failures;
  const testing::ScopedFakeTestPartResultReporter reporter(&failures);
  work();
  if (failures.size() == 0) return {};
  return failures.GetTestPartResult(0).message();
}

}  // namespace

void check_kernels(Executor& executor, const Problem& problem, const KernelOptions& options,
                   HostOperands& operands, NonFinite non_finite, std::string_view kind) {
  SCOPED_TRACE(to_string(problem));
  Trial trial(executor, problem, operands, non_finite);
  int built = 0;
  for (const Candidate& candidate :
       executor.backend().candidates(problem, options, executor.stream())) {
    if (!candidate.name.starts_with(kind)) continue;
    SCOPED_TRACE(candidate.name);
    const std::optional<Kernel> kernel = candidate.build();
    if (!kernel) continue;
    ++built;
    if (!candidate.name.starts_with("cudnn") && !candidate.name.starts_with("cublaslt")) {
      trial.check(*kernel);
      EXPECT_FALSE(is_refused(executor, problem, options, *kernel));
    } else if (const auto failure = failure_of([&] { trial.check(*kernel); })) {
      EXPECT_TRUE(is_refused(executor, problem, options, *kernel)) << *failure;
    }
  }
  EXPECT_GT(built, 0) << "no candidate builds";
}

}  // namespace convolt::test
