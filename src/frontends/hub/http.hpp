#pragma once

#include <map>
#include <string>

#include "convolt/progress.hpp"

namespace convolt {

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  std::string body;
  std::string redirect;  ///< The whole URL that it points to, if any.
};

/// One GET through the system's libcurl, which follows no redirect. It uses the proxies and the
/// certificates that the usual variables name. `token` may be empty, and `on_progress` counts MiB.
///
/// Throws `ErrorCode::io` unless the whole answer arrives, and `ErrorCode::unavailable` if this
/// build has no libcurl.
HttpResponse http_get(const std::string& url, const std::string& token,
                      const ProgressCallback& on_progress);

/// The value of the first of these variables that is set and not empty, or else "".
std::string first_variable(std::initializer_list<const char*> names);

}  // namespace convolt
