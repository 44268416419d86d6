#include "formats/system_library.hpp"

#include <dlfcn.h>

#include "formats/bytes.hpp"

namespace convolt {

SystemLibrary::SystemLibrary(const char* soname, const char* users, const char* package)
    : soname_(soname),
      users_(users),
      package_(package),
      handle_(dlopen(soname, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail_to_load();
}

void* SystemLibrary::find(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail_to_load();
  return address;
}

void SystemLibrary::fail_to_load() const {
  reject("{} need {}, which doesn't load ({}); install or update it (apt install {})", users_,
         soname_, dlerror(), package_);
}

}  // namespace convolt
