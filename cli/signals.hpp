#pragma once

namespace convolt::cli {

/// From now on, SIGINT and SIGTERM are only recorded, so that a run can be saved first. Another one
/// after a second or more ends the process at once.
void catch_stop_signals();

/// The number of the signal that came, or 0.
int stop_signal();

/// Thrown by a command that has tidied up after a signal.
struct Stopped {
  int signal;
};

}  // namespace convolt::cli
