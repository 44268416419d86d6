#include "runtime/result_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/pool.hpp"

namespace convolt {
namespace {

/// A kernel that loses a few bits everywhere may stay within the bound on each value. So the root
/// mean square of the errors has a tighter one, given enough samples: this share of the other,
/// which is twice what two roundings leave.
constexpr double usual_share = 0.15;
constexpr std::size_t enough_samples = 32;

/// A 16-bit result may be rounded twice, before and after its epilogue. Float32 has room for
/// Winograd's transforms. Any order of summation adds an error that grows as a random walk does.
double tolerance_of(DType dtype, bool tf32, int64_t terms) {
  const double summing = 4 * std::sqrt(static_cast<double>(terms));
  if (dtype == DType::f64) return 0x1p-36 + summing * 0x1p-53;
  const double rounding = dtype == DType::bf16  ? 0x1p-6
                          : dtype == DType::f16 ? 0x1p-9
                          : tf32                ? 0x1p-7
                                                : 0x1p-15;
  return rounding + summing * 0x1p-24;
}

Tensor repeated(float value, DType dtype) {
  return Tensor::from(std::vector(1024, value), {1024}).to(dtype);
}

}  // namespace

ResultCheck::ResultCheck(const Problem& problem, const KernelOptions& options,
                         TrialOperands& operands)
    : problem_(problem),
      operands_(operands),
      expected_(ProductSamples::of(problem)),
      tolerance_(tolerance_of(problem.input().dtype, options.tf32, expected_.terms)) {}

std::optional<std::string> ResultCheck::fault_of(const Kernel& kernel) {
  if (auto fault = fault_in_values(kernel)) return fault;
  if (auto fault = fault_in_sums(kernel)) return fault;
  operands_.fill_input(1, repeated(0.25, problem_.input(1).dtype));
  if (auto fault = fault_with(kernel, -INFINITY)) return fault;
  // Such a pooling drops NaN, and so an infinity that has turned into one.
  if (problem_.attrs.get_or_default<PoolSettings>().ignore_nan) return {};
  if (auto fault = fault_with(kernel, INFINITY)) return fault;
  return fault_with(kernel, NAN);
}

double ResultCheck::allowed_error(double expected) const {
  return tolerance_ * (std::abs(expected) + expected_.typical);
}

std::optional<std::string> ResultCheck::fault_in_values(const Kernel& kernel) {
  for (int slot = 0; slot < std::ssize(problem_.inputs); ++slot) {
    operands_.fill_input(slot, expected_.patterns[slot]);
  }
  operands_.spoil_outputs();
  operands_.run(kernel);
  const std::size_t count = expected_.samples.size();
  std::vector<int64_t> offsets(count);
  std::ranges::transform(expected_.samples, offsets.begin(), &ProductSamples::Sample::offset);
  double squares = 0;
  for (std::size_t i = 0; const double found : operands_.pick_from_output(offsets)) {
    const ProductSamples::Sample& sample = expected_.samples[i++];
    if (found == sample.value) continue;
    const double share = std::abs(found - sample.value) / allowed_error(sample.value);
    if (!(share <= 1)) return fmt::format("it gives {:.7} for {:.7}", found, sample.value);
    squares += share * share;
  }
  const double usual = std::sqrt(squares / static_cast<double>(count));
  if (count < enough_samples || usual <= usual_share) return {};
  return fmt::format("it errs {:.2} times as much as rounding may", usual / usual_share);
}

/// With all examples alike, the sums follow from the first one's result.
std::optional<std::string> ResultCheck::fault_in_sums(const Kernel& kernel) {
  if (!problem_.is(conv_op) || !problem_.output(Conv::sums).present()) return {};
  operands_.repeat_first_example();
  operands_.spoil_outputs();
  operands_.run(kernel);
  const Extents e = problem_.output().extents();
  std::vector<double> sums(2 * e.channels);
  constexpr int64_t rows_at_once = 1024;
  for (int64_t row = 0; row < e.positions; row += rows_at_once) {
    const int64_t rows = std::min(rows_at_once, e.positions - row);
    const std::vector<double> y =
        operands_.read_output(Conv::y, row * e.channels, rows * e.channels);
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      sums[i % e.channels] += y[i];
      sums[e.channels + i % e.channels] += y[i] * y[i];
    }
  }
  const std::vector<double> found = operands_.read_output(Conv::sums, 0, std::ssize(sums));
  const double tolerance = std::max(tolerance_, tolerance_of(DType::f16, false, e.rows()));
  const double squares = static_cast<double>(e.positions) * expected_.typical * expected_.typical;
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const double typical = i < e.channels ? std::sqrt(squares) : squares;
    if (std::abs(found[i] / e.batch - sums[i]) <= tolerance * (std::abs(sums[i]) + typical))
      continue;
    return fmt::format("it gives the sum {:.7} for {:.7}", found[i], sums[i] * e.batch);
  }
  return {};
}

/// With positive weights, a sum of such inputs is one too. It may become NaN, as in Winograd's
/// transforms, but no other number: that would hide an overflow from loss scaling.
std::optional<std::string> ResultCheck::fault_with(const Kernel& kernel, float special) {
  const double expected = Activation::of(problem_.attrs)(double{special});
  if (std::isnan(expected) && !std::isnan(special)) return {};  // Its limit is right too.
  operands_.fill_input(0, repeated(special, problem_.input().dtype));
  operands_.run(kernel);
  const std::size_t step = ceil_div(expected_.samples.size(), enough_samples);
  std::vector<int64_t> offsets;
  for (std::size_t i = 0; i < expected_.samples.size(); i += step) {
    if (expected_.samples[i].has_terms) offsets.push_back(expected_.samples[i].offset);
  }
  for (const double found : operands_.pick_from_output(offsets)) {
    if (!std::isfinite(found)) continue;
    if (std::isfinite(expected) && std::abs(found - expected) <= allowed_error(expected)) continue;
    return fmt::format("it gives {:.7} for {}", found, expected);
  }
  return {};
}

}  // namespace convolt
