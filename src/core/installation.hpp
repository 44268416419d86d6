#pragma once

#include <filesystem>
#include <string>

/// What comes with the library, wherever they have been moved together.
namespace convolt {

/// The folder of the shipped models. Empty if it isn't there.
std::filesystem::path shipped_models();

/// Loads the module `name` for good, and returns what its C function `entry` does. Throws
/// `ErrorCode::unavailable`, advising the user to install `needs`.
const void* open_module(const std::string& name, const char* entry, const char* needs);

/// Throws `ErrorCode::unavailable` unless that is the library's own.
void expect_version(const std::string& name, const char* version);

/// A `Module` starts with its version, and names its `entry`.
template <class Module>
const Module& load_module(const char* name, const char* needs) {
  const auto& module = *static_cast<const Module*>(open_module(name, Module::entry, needs));
  expect_version(name, module.version);
  return module;
}

}  // namespace convolt
