#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace convolt {

/// The `cpu` back end. It runs float32 on `threads` threads, and other types on the reference
/// loops. 0 threads stands for the usable cores, or for OMP_NUM_THREADS if that is less.
std::shared_ptr<Backend> make_cpu_backend(int threads = 0);

}  // namespace convolt
