#include "ir/attrs.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace convolt {

Attrs& Attrs::put(Entry entry) {
  const auto place = std::ranges::lower_bound(entries_, entry.name, {}, &Entry::name);
  if (place != entries_.end() && place->name == entry.name) {
    *place = std::move(entry);
  } else {
    entries_.insert(place, std::move(entry));
  }
  return *this;
}

Attrs& Attrs::merge(const Attrs& other) {
  for (const Entry& entry : other.entries_) put(entry);
  return *this;
}

const void* Attrs::find(std::string_view type) const {
  const auto found = std::ranges::find(entries_, type, &Entry::name);
  return found != entries_.end() ? found->value.get() : nullptr;
}

const void* Attrs::expect(std::string_view type) const {
  const void* value = find(type);
  if (value == nullptr) fail(ErrorCode::internal, "{{{}}} lacks {}", to_string(*this), type);
  return value;
}

std::string to_string(const Attrs& attrs) {
  std::string text;
  for (const Attrs::Entry& entry : attrs.entries_) {
    if (!text.empty()) text += ' ';
    text += entry.name;
    entry.write(text, entry.value.get());
  }
  return text;
}

void write_integer(std::string& text, std::int64_t value) { text += std::to_string(value); }

void write_number(std::string& text, double value) { text += fmt::format("{}", value); }

void write_name(std::string& text, std::string_view& names) {
  if (text.back() != '{') text += ' ';
  const std::size_t end = std::min(names.find(','), names.size());
  text += names.substr(0, end);
  text += '=';
  names.remove_prefix(std::min(names.find_first_not_of(", ", end), names.size()));
}

}  // namespace convolt
