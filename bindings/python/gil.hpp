#pragma once

#include <nanobind/nanobind.h>

namespace convolt::python {

/// Releases the GIL while it lives. Unlike nanobind's, it lets the interpreter end while a daemon
/// thread predicts.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

template <class Action>
auto without_gil(const Action& action) {
  const WithoutGil released;
  return action();
}

/// Makes the interpreter's end wait for the calls under way, and hold up all later ones of other
/// threads, so that none finds the libraries half destroyed.
void finish_calls_at_exit();

}  // namespace convolt::python
