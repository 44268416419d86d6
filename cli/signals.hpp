#pragma once

namespace convolt::cli {

/// From now on, the signals that ask a process to end are only recorded, so that a run can be saved
/// first. Another SIGINT or SIGTERM, after a second or more, ends the process at once.
void catch_stop_signals();

/// If the variable CONVOLT_STOP_WITH_PARENT is set, the end of the thread that started this process
/// counts as a SIGTERM.
void follow_parent();

/// The number of the signal that came, or 0.
int stop_signal();

/// Thrown by a command that has tidied up after a signal.
struct Stopped {
  int signal;
};

}  // namespace convolt::cli
