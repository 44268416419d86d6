#pragma once

#include "runtime/kernel.hpp"

// Kernels and candidates made from other ones.

namespace convolt {

/// Where a stage's operand comes from: the whole kernel's operands, or its scratch memory.
struct OperandPlace {
  enum class Kind { input, output, temporary };
  Kind kind;
  int index;
};

inline OperandPlace input_at(int slot) { return {OperandPlace::Kind::input, slot}; }
inline OperandPlace output_at(int slot) { return {OperandPlace::Kind::output, slot}; }
inline OperandPlace temporary_at(int index) { return {OperandPlace::Kind::temporary, index}; }

/// One kernel of a chain. If it names no operands, it gets the whole kernel's as they are.
struct Stage {
  Kernel kernel;
  std::vector<OperandPlace> inputs;
  std::vector<OperandPlace> outputs;
};

/// Runs the stages in turn, with temporaries of these sizes between them. No stage may have a
/// setup, or more than eight inputs or outputs named.
Kernel chained(std::vector<Stage> stages, const std::vector<std::size_t>& temporary_bytes = {});

inline Kernel in_turn(const Kernel& first, const Kernel& second) {
  return chained({{first}, {second}});
}

using Candidates = std::vector<Candidate>;

Candidates joined(const std::vector<Candidates>& lists);

/// The same candidates, each with its name lengthened and its kernel changed.
Candidates wrapped(Candidates candidates, const std::string& suffix,
                   const std::function<Kernel(const Kernel&)>& wrap);

}  // namespace convolt
