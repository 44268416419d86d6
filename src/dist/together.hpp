#pragma once

#include <functional>

#include "convolt/communicator.hpp"
#include "convolt/error.hpp"

/// All ranks call each of these together.
namespace convolt {

bool on_any_rank(const Communicator& ranks, bool holds);

/// Whether an error is that of a file which can't be read.
inline bool is_reading_error(const Error& error) {
  return error.code() == ErrorCode::invalid_data || error.code() == ErrorCode::io;
}

/// Calls `read`. If that meets such an error on any rank, it is thrown on all.
void read_together(const Communicator& ranks, const std::function<void()>& read);

}  // namespace convolt
