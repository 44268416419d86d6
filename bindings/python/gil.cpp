#include "gil.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace convolt::python {
namespace {

std::atomic<int> calls_under_way = 0;
std::thread::id exiting_thread;  ///< The GIL guards it.

[[noreturn]] void wait_for_exit() {
  for (;;) pause();
}

}  // namespace

WithoutGil::WithoutGil() {
  const bool is_late =
      exiting_thread != std::thread::id() && exiting_thread != std::this_thread::get_id();
  if (!is_late) ++calls_under_way;
  state_ = PyEval_SaveThread();
  if (is_late) wait_for_exit();
}

WithoutGil::~WithoutGil() {
  --calls_under_way;
  calls_under_way.notify_all();
  try {
    PyEval_RestoreThread(state_);
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();  // Python ends the thread here, which C++ code can't be unwound by.
  }
}

void finish_calls_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { calls_under_way = 0; });
  const auto finish = [] {
    exiting_thread = std::this_thread::get_id();
    for (int calls = calls_under_way; calls > 0; calls = calls_under_way)
      calls_under_way.wait(calls);
  };
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function(finish));
}

}  // namespace convolt::python
