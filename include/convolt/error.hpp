#pragma once

#include <stdexcept>
#include <string>

#include "convolt/api.hpp"

namespace convolt {

/// The kind of a failure. Later releases may add kinds.
enum class ErrorCode {
  invalid_argument,  ///< A call broke its contract.
  invalid_model,     ///< A model file or a built model is wrong.
  invalid_data,      ///< A data or weights file is missing, damaged or doesn't fit the model.
  unavailable,       ///< The device or module asked for isn't there.
  unsupported,       ///< The request is valid, but this device can't serve it.
  out_of_memory,     ///< Of a device. The host's is mostly a `std::bad_alloc`.
  io,                ///< The system failed to read or write a file.
  device,            ///< A driver or vendor library failed.
  diverged,          ///< Training has run away, or a prediction has overflowed float16.
  internal,          ///< A bug in Convolt.
};

/// The one exception that Convolt throws, besides `std::bad_alloc` and what your callbacks throw.
/// Its text is written for the user: it names the file and line or the layer, what was found and
/// what was expected. Where a contract names no code, breaking it gives `invalid_argument`.
class CONVOLT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace convolt
