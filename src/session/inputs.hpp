#pragma once

#include "convolt/recipe.hpp"
#include "convolt/tensor.hpp"
#include "ir/module.hpp"
#include "runtime/program.hpp"

namespace convolt {

// From the caller's tensors to what a program takes, and the checks of what it gives.

using Tensors = std::vector<Tensor>;

/// A batch for this input as pixels, f32 or i32. Throws unless it is one.
Tensor checked_input(const Module& module, const Port& port, const Tensor& batch);

/// The same for a Module's only input. Throws if it has several.
Tensor checked_input(const Module& module, const Tensor& batch);

/// The only input of a Module. Throws if it has several, or takes no batches.
const Port& single_input(const Module& module);

/// Throws unless that input takes pixels.
void expect_pixel_input(const Module& module);

/// Throws unless this is the shape of a batch for the input.
void check_batch_shape(const Module& module, const Port& port, const Shape& shape);

/// The shape of an array in the form of an imported file, as that of a batch of the port's value.
/// Throws if it doesn't fit. `kind` is "input" or "output".
Shape shape_from_form(const Module& module, const Port& port, const ArrayForm& form,
                      const Shape& shape, std::string_view kind);

/// Says what an input of `Colours::unknown` needs in order to take pixels.
[[noreturn]] void refuse_pixels();

/// In the order of the Module's inputs. Throws unless each is there, with one batch size, as
/// floating-point values or indices.
Tensors checked_inputs(const Module& module, const NamedTensors& batches);

// The parts of that check.

[[noreturn]] void refuse_missing(const Module& module, const Port& port);
void expect_values(const Port& port, DType dtype);
void expect_same_count(const Module& module, const Port& port, const Shape& own,
                       const Shape& first);

template <class Batch>
const Batch& named_input(const Module& module, const Port& port,
                         const std::map<std::string, Batch, std::less<>>& batches) {
  const auto given = batches.find(port.name);
  if (given == batches.end()) refuse_missing(module, port);
  return given->second;
}

/// The place of the port with this name, or of the only one if that is empty. `kind` is "input" or
/// "output". Throws, listing the names, if there is no such port.
std::size_t find_port(const std::vector<Port>& ports, std::string_view name, std::string_view kind);

/// The value of the layer with this name, or of the only output if that is empty.
ValueId find_result(const Module& module, std::string_view layer);

/// `tensors` has one for each port.
NamedTensors by_name(const std::vector<Port>& ports, const Tensors& tensors);

Types types_of(const Tensors& tensors);

/// Leaves out an input that nothing reads.
void write_inputs(Program& program, const Tensors& inputs);

Tensors read_outputs(Program& program, std::size_t count);

/// The factors and then the offsets that turn 8-bit pixels into the model's input.
Tensor pixel_transform(const Normalization& normalization, int64_t channels);

/// Throws `ErrorCode::diverged` if a prediction in `dtype` has overflowed float16.
void check_prediction(DType dtype, const Tensors& inputs, const Tensors& outputs);

/// Throws that error.
[[noreturn]] void fail_overflow();

}  // namespace convolt
