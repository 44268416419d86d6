#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace convolt {

/// "1.5 GiB".
std::string format_bytes(std::int64_t bytes);

/// "a, b, c"; past `most` names, "a, b and 7 more".
std::string list_names(const std::vector<std::string>& names, std::size_t most = 24);

/// The end of a message about an unknown name: "did you mean 'conv'?" if one of `known` is near
/// `name`, else "expected one of a, b, c".
std::string suggest(std::string_view name, const std::vector<std::string>& known);

}  // namespace convolt
