#include <csignal>
#include <cstdio>
#include <new>

#include "arguments.hpp"
#include "convolt/error.hpp"
#include "convolt/threads.hpp"
#include "signals.hpp"
#include "text.hpp"

namespace {

using convolt::ErrorCode;

constexpr int failure = 1;
constexpr int mistake = 2;
constexpr int signalled = 128;  ///< Plus the signal's number, as shells report it.

int exit_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_model:
    case ErrorCode::invalid_data:
    case ErrorCode::unavailable: return mistake;
    default: return failure;
  }
}

int complain(int status, std::string_view message) {
  convolt::cli::tell("convolt: " + convolt::cli::printable_lines(message));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then gives an error, as a full disk does.
  convolt::cli::follow_parent();
  try {
    const convolt::cli::Arguments arguments = convolt::cli::parse_arguments(argc, argv);
    convolt::limit_threads(arguments.cpu.threads);
    if (arguments.command != nullptr) arguments.command(arguments);
    if (std::fflush(stdout) != 0) return complain(failure, "can't write to standard output");
    return 0;
  } catch (const convolt::cli::Stopped& stopped) {
    return signalled + stopped.signal;
  } catch (const convolt::Error& error) {
    return complain(exit_status(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return complain(failure, "out of memory; use a smaller batch, a smaller input or less data");
  } catch (const std::exception& error) {
    return complain(failure, error.what());
  }
}
