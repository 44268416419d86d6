#include "core/modules.hpp"

#include <dlfcn.h>

namespace convolt {

namespace fs = std::filesystem;

fs::path find_module(const std::string& name) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&find_module), &info);
  std::error_code ignored;
  for (const char* file : {info.dli_fname == nullptr ? "" : info.dli_fname, "/proc/self/exe"}) {
    const fs::path folder = fs::canonical(file, ignored).parent_path();
    if (folder.empty()) continue;
    for (const fs::path& module : {folder / name, folder.parent_path() / "lib" / name}) {
      if (fs::exists(module, ignored)) return module;
    }
  }
  return {};
}

}  // namespace convolt
