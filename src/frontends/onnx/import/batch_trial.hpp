#pragma once

#include "formats/onnx/proto.hpp"
#include "frontends/onnx/import/assembler.hpp"

namespace convolt::onnx {

/// How a computed tensor holds the examples of a batch.
struct Batched {
  Shape example;  ///< Its shape for one example.
  int64_t axis = 0;
  int64_t step = 1;  ///< From one example to the next, along that axis.
};

/// What the graph was found to do with a batch of several examples, which it kept apart. The
/// translation for one example is held to that.
struct BatchTrial {
  std::map<std::string, Batched> computed;
  std::map<std::string, Operand> constants;
  /// The nodes that gave their first input's elements as they were, whatever their indices said.
  std::set<const NodeProto*> idle;
};

/// What one example reads of a constant that broadcasts against `result`. Refuses a constant that
/// differs between the examples.
Operand for_one_example(Assembler& assembler, const Operand& x, const Batched& result);

bool are_equal_constants(const Operand& a, const Operand& b);

}  // namespace convolt::onnx
