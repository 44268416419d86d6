#include "network/cuda_module.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "core/fail.hpp"
#include "core/modules.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

const BackendModule* load() {
  // Asked first, since the module's libraries take long to load only to find no driver.
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
    fail(ErrorCode::unavailable,
         "no NVIDIA driver was found (libcuda.so.1); install it, or start a container with "
         "--gpus all");
  }
  const fs::path file = find_module("libconvolt_cuda.so");
  if (file.empty()) {
    fail(ErrorCode::unavailable,
         "this build has no CUDA back end (libconvolt_cuda.so); install the CUDA toolkit and "
         "cuDNN 9, and build again");
  }
  // Never closed: the vendors' libraries leave threads and exit handlers behind.
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, module_entry);
  if (entry == nullptr) {
    fail(ErrorCode::unavailable,
         "the CUDA back end doesn't load ({}); put the folders of cuDNN 9 and cuBLAS in "
         "LD_LIBRARY_PATH",
         dlerror());
  }
  const BackendModule* module = reinterpret_cast<const BackendModule* (*)()>(entry)();
  if (std::string_view(module->version) != CONVOLT_VERSION) {
    fail(ErrorCode::unavailable, "{} is version {}, but the library is {}; install both together",
         file.string(), module->version, CONVOLT_VERSION);
  }
  return module;
}

}  // namespace

const BackendModule& cuda_module() {
  static const BackendModule* const module = load();
  return *module;
}

}  // namespace convolt
