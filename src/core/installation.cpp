#include "core/installation.hpp"

#include <dlfcn.h>

namespace convolt {

namespace fs = std::filesystem;

fs::path shipped_models() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&shipped_models), &info);
  std::error_code ignored;
  for (const char* file : {info.dli_fname == nullptr ? "" : info.dli_fname, "/proc/self/exe"}) {
    const fs::path folder = fs::canonical(file, ignored).parent_path();
    if (folder.empty()) continue;
    // As it is installed, and as it is built.
    for (const char* way : {CONVOLT_LIBRARY_TO_MODELS, "../share/convolt/models"}) {
      if (fs::is_directory(folder / way, ignored)) return (folder / way).lexically_normal();
    }
  }
  return {};
}

}  // namespace convolt
