#pragma once

#include <cstdlib>
#include <initializer_list>
#include <map>
#include <string_view>

namespace convolt {

/// A table that source files add to by themselves, so that a new layer or kernel edits no list:
///
///     const Registered<LayerDef> layers{{"scale", keys, build}};
///
/// The table is complete before `main` starts, or once a module is loaded. Nothing refers to such a
/// file, so a program that links the static library has to take all of it.
template <class Entry>
class Registered {
 public:
  Registered(std::initializer_list<Entry> entries) {
    for (const Entry& entry : entries) {
      if (!table().emplace(entry.key(), entry).second) std::abort();  // Two files claim one name.
    }
  }

  static const std::map<std::string_view, Entry>& all() { return table(); }

  /// Null for an unknown name.
  static const Entry* find(std::string_view key) {
    const auto found = all().find(key);
    return found != all().end() ? &found->second : nullptr;
  }

 private:
  static std::map<std::string_view, Entry>& table() {
    static auto& entries = *new std::map<std::string_view, Entry>;  // Outlives other statics.
    return entries;
  }
};

}  // namespace convolt
