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

/// Device memory between two guards. All of it starts as 0xFF, which is NaN in every type.
class Guarded {
 public:
  Guarded(Executor& executor, std::size_t bytes)
      : executor_(&executor), bytes_(bytes), memory_(executor.backend().allocate(total())) {
    poison();
  }

  void* data() const { return bytes_ == 0 ? nullptr : memory_.get() + guard; }

  void poison() const {
    const std::vector<uint8_t> fill(total(), 0xFF);
    executor_->upload(memory_.get(), Tensor::view(fill.data(), {std::ssize(fill)}));
  }

  bool guards_hold() const {
    for (const std::size_t offset : {std::size_t{0}, guard + bytes_}) {
      const Tensor found = executor_->download(memory_.get() + offset, {DType::u8, {guard}});
      const auto bytes = found.values<uint8_t>();
      if (std::count(bytes.begin(), bytes.end(), 0xFF) != guard) return false;
    }
    return true;
  }

 private:
  static constexpr int64_t guard = 1024;
  std::size_t total() const { return bytes_ + 2 * guard; }

  Executor* executor_;
  std::size_t bytes_;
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
    for (const Tensor& input : operands.inputs) {
      before_.push_back(input.clone());
      inputs_.push_back(memory_.emplace_back(executor, input.bytes()).data());
    }
    for (std::size_t slot = 0; slot < host_outputs.size(); ++slot) {
      const auto shared = std::find(host_inputs.begin(), host_inputs.end(), host_outputs[slot]);
      outputs_.push_back(shared != host_inputs.end()
                             ? inputs_[shared - host_inputs.begin()]
                             : memory_.emplace_back(executor, expected_[slot].bytes()).data());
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
    const Guarded scratch(executor_, kernel.scratch_bytes);
    const Guarded constants(executor_, kernel.constant_bytes);
    const Launch launch{inputs_, outputs_, scratch.data(), constants.data(), &executor_.stream()};
    // The second run finds the scratch memory as the first left it, and is a recording.
    for (const bool recorded : {false, true}) {
      reset();
      if (kernel.setup) kernel.setup(launch);
      const Work work = [&] { kernel.enqueue(launch); };
      const Work run = recorded ? launch.stream->record(work) : work;
      run();
      compare();
      EXPECT_TRUE(scratch.guards_hold() && constants.guards_hold()) << "scratch overrun";
      if (testing::Test::HasFailure()) break;
    }
  }

 private:
  void reset() {
    for (const Guarded& memory : memory_) memory.poison();
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (inputs_[slot] != nullptr) executor_.upload(inputs_[slot], before_[slot]);
    }
  }

  void compare() {
    for (std::size_t slot = 0; slot < outputs_.size(); ++slot) {
      if (outputs_[slot] == nullptr) continue;
      const Tensor found = executor_.download(outputs_[slot], type_of(expected_[slot]));
      EXPECT_TRUE(matches(problem_, found, expected_[slot], non_finite_)) << "in output " << slot;
    }
    for (std::size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (inputs_[slot] == nullptr || std::ranges::count(outputs_, inputs_[slot]) > 0) continue;
      const Tensor found = executor_.download(inputs_[slot], type_of(before_[slot]));
      EXPECT_EQ(std::memcmp(found.data(), before_[slot].data(), found.bytes()), 0)
          << "input " << slot << " changed";
    }
    for (const Guarded& memory : memory_) EXPECT_TRUE(memory.guards_hold()) << "operand overrun";
  }

  Executor& executor_;
  const Problem& problem_;
  NonFinite non_finite_;
  std::vector<Tensor> before_;
  std::vector<Tensor> expected_;
  std::vector<Guarded> memory_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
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
                   HostOperands& operands, NonFinite non_finite) {
  SCOPED_TRACE(to_string(problem));
  Trial trial(executor, problem, operands, non_finite);
  int built = 0;
  for (const Candidate& candidate :
       executor.backend().candidates(problem, options, executor.stream())) {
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
