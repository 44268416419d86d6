#include "session/cuda_module.hpp"

#include <dlfcn.h>

#include "core/fail.hpp"
#include "core/fork.hpp"
#include "core/installation.hpp"

namespace convolt {
namespace {

void* open_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) {
    fail(ErrorCode::unavailable,
         "no NVIDIA driver was found (libcuda.so.1); install it, or start a container with "
         "--gpus all");
  }
  return driver;
}

struct Loaded {
  HomeProcess home;
  const BackendModule* module;
};

Loaded load() {
  // Asked first, since the module's libraries take long to load only to find no driver.
  void* driver = open_driver();
  const auto& module = load_module<BackendModule>("libconvolt_cuda.so", "CUDA and cuDNN 9");
  // Another library may have started CUDA in the parent.
  constexpr int initialization_error = 3;
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  if (start != nullptr && start(0) == initialization_error) {
    fail(ErrorCode::unavailable, "CUDA doesn't start, most likely because {}", gpu_after_fork);
  }
  return {.module = &module};
}

}  // namespace

const BackendModule& cuda_module() {
  static const Loaded loaded = load();
  if (loaded.home.is_left()) throw Error(ErrorCode::unavailable, gpu_after_fork);
  return *loaded.module;
}

}  // namespace convolt
