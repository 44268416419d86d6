#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "frontends/yaml/syntax/node.hpp"

/// Nodes as typed values. What doesn't fit throws `ErrorCode::invalid_model` with the node's place,
/// its key, what was expected and what was found.
namespace convolt::yaml {

/// The numbers that a key takes.
struct Range {
  double min = 0;
  double max = std::numeric_limits<std::int32_t>::max();
  bool above_min = false;  ///< `min` itself is left out.
};

/// true, yes and on, or false, no and off, in any letter case.
std::optional<bool> parse_flag(std::string_view text);

/// A finite decimal number, such as 3, -.5 or 1e-3.
std::optional<double> parse_number(std::string_view text);

/// Throws "'KEY' must be EXPECTED, but found ...".
[[noreturn]] void fail_expecting(const Node& node, std::string_view expected);

bool as_flag(const Node& node);
double as_number(const Node& node, const Range& range);
std::int64_t as_integer(const Node& node, const Range& range);
std::uint64_t as_unsigned(const Node& node);
const std::string& as_text(const Node& node);

/// The value's place among `choices`.
std::size_t as_choice(const Node& node, const std::vector<std::string>& choices);

/// A list's entries, or a single value as a list of one. Each carries the list's key.
std::vector<Node> as_list(const Node& node);

/// Checks that `node` is a map, or null for an empty one, and has no key but the `known`. `owner`
/// is its name in a message.
void expect_keys(const Node& node, std::string_view owner, const std::vector<std::string>& known);

}  // namespace convolt::yaml
