#pragma once

namespace convolt {

/// Remembers the process that made it. The child of a `fork` inherits its parent's objects, but
/// not the threads, GPU contexts and connections that stand behind them.
class HomeProcess {
 public:
  HomeProcess();

  /// Whether this is a child of that process. Costs no system call.
  bool is_left() const;

 private:
  int forks_;
};

/// While one lives, a `fork` on another thread waits, so that the child finds no lock taken and no
/// shared state half changed. They may nest. Nothing under one may call a user's function, which
/// might wait for the thread that forks.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// Why a GPU can't be used, for an error's message.
inline constexpr const char* gpu_after_fork =
    "this process was forked from one that had started CUDA, which doesn't survive a fork; fork "
    "before any GPU is listed or opened, or start a new process (Python's 'spawn')";

}  // namespace convolt
