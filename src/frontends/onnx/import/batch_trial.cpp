#include "frontends/onnx/import/batch_trial.hpp"

#include <cstring>

#include "frontends/onnx/import/movement.hpp"

namespace convolt::onnx {

Operand for_one_example(Assembler& assembler, const Operand& x, const Batched& result) {
  const int64_t axis = result.axis + x.rank() - std::ssize(result.example);
  const int64_t size = result.example[result.axis];
  if (axis < 0 || x.size() == 0 || x.shape[axis] <= size || x.shape[axis] % size != 0) return x;
  const int64_t count = x.shape[axis] / size;
  const int64_t inner = result.step * element_count({x.shape.begin() + axis + 1, x.shape.end()});
  const Operand rows = reshaped(assembler, x, {x.size() / count / inner, count, inner});
  const OperandList parts = split(assembler, rows, 1, Ints(count, 1));
  for (const Operand& part : parts) {
    if (!are_equal_constants(part, parts[0])) refuse("a constant differs between examples");
  }
  Shape shape = x.shape;
  shape[axis] = size;
  Operand y = reshaped(assembler, parts[0], shape);
  y.source_shape = shape;
  return y;
}

bool are_equal_constants(const Operand& a, const Operand& b) {
  return a.shape == b.shape && a.values.dtype() == b.values.dtype() &&
         (a.values.data() == b.values.data() || a.size() == 0 ||
          std::memcmp(a.values.data(), b.values.data(), a.values.bytes()) == 0);
}

}  // namespace convolt::onnx
