#pragma once

/// Marks the names that the shared library exports.
#define CONVOLT_API __attribute__((visibility("default")))
