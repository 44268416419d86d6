#pragma once

#include <span>
#include <vector>

#include "ir/problem.hpp"

namespace convolt {

/// What a reference loop sees of its operands: arrays of doubles in channels-first order, whatever
/// their type and layout in memory. Outputs are rounded to their own type once, at the end.
class Operands {
 public:
  /// Runs `problem`'s reference loop on host memory. Operands that are left out are null.
  static void run(const Problem& problem, std::span<void* const> inputs,
                  std::span<void* const> outputs);

  const Problem& problem() const { return problem_; }
  const Attrs& attrs() const { return problem_.attrs; }

  /// Empty for an operand that is left out.
  std::span<const double> input(int slot = 0);

  /// Starts as zeros. Empty for an operand that is left out.
  std::span<double> output(int slot = 0);

  /// An operand's own memory, for one that is no array of numbers or too large to copy. Null if
  /// it is left out.
  template <class T>
  const T* raw_input(int slot) const {
    return slot < std::ssize(inputs_) ? static_cast<const T*>(inputs_[slot]) : nullptr;
  }

  template <class T>
  T* raw_output(int slot) const {
    return slot < std::ssize(outputs_) ? static_cast<T*>(outputs_[slot]) : nullptr;
  }

 private:
  Operands(const Problem& problem, std::span<void* const> inputs, std::span<void* const> outputs);

  const Problem& problem_;
  std::span<void* const> inputs_;
  std::span<void* const> outputs_;
  std::vector<std::vector<double>> wide_inputs_;
  std::vector<std::vector<double>> wide_outputs_;
};

}  // namespace convolt
