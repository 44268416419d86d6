#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>
#include "core/tensor_type.hpp"

namespace convolt {

using KeyValue = std::variant<bool, std::int64_t, double, std::string, Ints>;

/// The checked values of a layer's keys, by name. The layer turns them into its operators' typed
/// settings. Asking for a missing one, or for the wrong type, is a bug and throws
/// `ErrorCode::internal`.
class Keys {
 public:
  using Entry = std::pair<std::string, KeyValue>;

  Keys() = default;
  Keys(std::initializer_list<Entry> entries);

  Keys& set(std::string_view name, KeyValue value);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  const KeyValue* find(std::string_view name) const;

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
std::string to_string(const Keys& keys);

}  // namespace convolt
