#pragma once

#include "runtime/product_samples.hpp"
#include "runtime/trial_operands.hpp"

namespace convolt {

/// Tells a wrong kernel for a product from one that merely rounds otherwise. The kernel runs the
/// whole problem, since a vendor's faults come and go with the shape, and samples of its result
/// are held to sums in double precision.
class ResultCheck {
 public:
  /// `ProductSamples` must cover `problem`. Checking overwrites `operands`.
  ResultCheck(const Problem& problem, const KernelOptions& options, TrialOperands& operands);

  /// What is wrong with the kernel's results, if anything.
  std::optional<std::string> fault_of(const Kernel& kernel);

 private:
  std::optional<std::string> fault_in_values(const Kernel& kernel);
  std::optional<std::string> fault_in_sums(const Kernel& kernel);
  std::optional<std::string> fault_with(const Kernel& kernel, float special);
  double allowed_error(double expected) const;

  const Problem& problem_;
  TrialOperands& operands_;
  ProductSamples expected_;
  double tolerance_;
};

}  // namespace convolt
