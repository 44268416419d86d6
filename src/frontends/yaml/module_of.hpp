#pragma once

#include "convolt/model.hpp"
#include "ir/module.hpp"

namespace convolt {

/// Throws `ErrorCode::invalid_model`, naming the file and line, if the model is wrong or doesn't
/// state its input.
std::shared_ptr<const Module> module_of(const Model& model);

/// How the model takes pixels.
Colours colours_of(const Model& model);

/// A Module from the layers alone, for inputs of these shapes.
std::shared_ptr<const Module> module_of(const Architecture& architecture,
                                        const std::vector<Shape>& inputs,
                                        Colours colours = Colours::rgb);

}  // namespace convolt
