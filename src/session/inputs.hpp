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

/// Says what an input of `Colours::unknown` needs in order to take pixels.
[[noreturn]] void refuse_pixels();

/// In the order of the Module's inputs. Throws unless each is there, with one batch size, as
/// floating-point values or indices.
Tensors checked_inputs(const Module& module, const NamedTensors& batches);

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
