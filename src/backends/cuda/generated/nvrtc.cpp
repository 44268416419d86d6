#include "backends/cuda/generated/nvrtc.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/fail.hpp"
#include "runtime/binary_cache.hpp"

/// A function of NVRTC's, with the type that its header declares.
#define CONVOLT_NVRTC(name) reinterpret_cast<decltype(&(name))>(symbol(#name))

namespace convolt::cuda {
namespace {

void* symbol(const char* name) {
  const std::string file = fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000);
  static void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = library == nullptr ? nullptr : dlsym(library, name);
  if (found == nullptr) {
    fail(ErrorCode::unavailable, "its kernel is compiled by NVRTC, but {} doesn't load; install it",
         file);
  }
  return found;
}

void check(nvrtcResult status) {
  if (status == NVRTC_SUCCESS) return;
  fail(ErrorCode::internal, "NVRTC failed: {}", CONVOLT_NVRTC(nvrtcGetErrorString)(status));
}

/// The newest that NVRTC knows and the GPU runs.
int architecture_for(int capability) {
  int count = 0;
  check(CONVOLT_NVRTC(nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> known(count);
  check(CONVOLT_NVRTC(nvrtcGetSupportedArchs)(known.data()));
  std::erase_if(known, [&](int architecture) { return architecture > capability; });
  if (known.empty())
    fail(ErrorCode::unavailable, "NVRTC has no code for capability {}", capability);
  return std::ranges::max(known);
}

std::string run_compiler(const std::string& source, int capability) {
  nvrtcProgram program = nullptr;
  check(CONVOLT_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "generated.cu", 0, nullptr,
                                          nullptr));
  const std::shared_ptr<nvrtcProgram> owner(&program, CONVOLT_NVRTC(nvrtcDestroyProgram));
  const auto result = [&](auto size_of_it, auto get) {
    std::size_t size = 0;
    check(size_of_it(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };
  const int architecture = architecture_for(capability);
  const bool is_native = architecture == capability;
  // Hopper's warpgroup products exist only in the target 90a.
  const std::string target = fmt::format("--gpu-architecture={}_{}{}", is_native ? "sm" : "compute",
                                         architecture, capability == 90 ? "a" : "");
  const std::array options{target.c_str(), "--std=c++17", "--disable-warnings"};
  if (CONVOLT_NVRTC(nvrtcCompileProgram)(program, options.size(), options.data()) !=
      NVRTC_SUCCESS) {
    fail(ErrorCode::internal, "a generated kernel doesn't compile: {}",
         result(CONVOLT_NVRTC(nvrtcGetProgramLogSize), CONVOLT_NVRTC(nvrtcGetProgramLog)));
  }
  return is_native ? result(CONVOLT_NVRTC(nvrtcGetCUBINSize), CONVOLT_NVRTC(nvrtcGetCUBIN))
                   : result(CONVOLT_NVRTC(nvrtcGetPTXSize), CONVOLT_NVRTC(nvrtcGetPTX));
}

}  // namespace

std::string compile_source(const std::string& source, int capability) {
  const std::string key = fmt::format("CUDA {} for {}\n{}", CUDART_VERSION, capability, source);
  const BinaryCache cache;
  if (std::optional<std::string> known = cache.find(key)) return std::move(*known);
  std::string code = run_compiler(source, capability);
  cache.store(key, code);
  return code;
}

}  // namespace convolt::cuda
