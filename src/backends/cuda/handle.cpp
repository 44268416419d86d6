#include "backends/cuda/handle.hpp"

#include <atomic>
#include <cstdlib>

#include "core/fork.hpp"

namespace convolt::cuda {
namespace {

std::atomic<bool> exiting = false;
const HomeProcess home;

}  // namespace

bool is_forked() { return home.is_left(); }

bool is_exiting() { return exiting || is_forked(); }

// Exit handlers run in the reverse order of their registration.
void watch_for_exit() {
  std::atexit([] { exiting = true; });
}

}  // namespace convolt::cuda
