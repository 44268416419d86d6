#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace convolt {

using Ints = std::vector<std::int64_t>;
using Attr = std::variant<bool, std::int64_t, double, std::string, Ints>;

/// The settings of a layer or an operator, by name. They are kept in this plain form so that a
/// dump or a cache key can't leave one out. Asking for a missing one, or for the wrong type, is a
/// bug and throws `ErrorCode::internal`.
class Attrs {
 public:
  using Entry = std::pair<std::string, Attr>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries);

  Attrs& set(std::string_view name, Attr value);

  /// Adds all of `other`, whose values win.
  Attrs& merge(const Attrs& other);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  const Attr* find(std::string_view name) const;

  bool flag(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Ints& integers(std::string_view name) const;

  /// Sorted by name.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

/// "groups=1 kernel=[3,3]".
std::string to_string(const Attrs& attrs);

}  // namespace convolt
