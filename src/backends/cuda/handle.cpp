#include "backends/cuda/handle.hpp"

#include <atomic>
#include <cstdlib>

namespace convolt::cuda {
namespace {

std::atomic<bool> exiting = false;

}  // namespace

bool is_exiting() { return exiting; }

// Exit handlers run in the reverse order of their registration.
void watch_for_exit() {
  std::atexit([] { exiting = true; });
}

}  // namespace convolt::cuda
