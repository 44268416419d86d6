#pragma once

#include <fmt/core.h>

#include "convolt/error.hpp"

namespace convolt {

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Throws `error` again, with "CONTEXT: " before its message.
[[noreturn]] inline void fail_in(const std::string& context, const Error& error) {
  throw Error(error.code(), context + ": " + error.what());
}

}  // namespace convolt
