#pragma once

#include "convolt/model.hpp"
#include "frontends/yaml/syntax/node.hpp"

/// The key `task`, and the keys that only some tasks have.
namespace convolt {

/// Empty for a null node.
std::string read_task(const yaml::Node& node);

Loss loss_of_task(std::string_view task);

/// Makes a recipe that was written for another task fit the model's.
void adapt_recipe(Model& model);

/// Reads `target_mean`, `target_std`, `ignore` and `tile` from the section `data`.
void read_task_data(const yaml::Node& section, Model& model);
void write_task_data(const Model& model, yaml::Node& section);

/// Throws if the model has a setting that its task can't follow.
void check_task(const Model& model);

/// Whether it has a key that no other task takes.
bool has_segmenter_keys(const Model& model);

}  // namespace convolt
