#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "convolt/error.hpp"
#include "target.hpp"

void convolt::require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace convolt;
  try {
    fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    require(code == ErrorCode::invalid_data || code == ErrorCode::invalid_model, error.what());
  }
  return 0;
}
