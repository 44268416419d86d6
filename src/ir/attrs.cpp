#include "ir/attrs.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace convolt {
namespace {

template <class T>
const T& get(const Attrs& attrs, std::string_view name) {
  const T* value = std::get_if<T>(attrs.find(name));
  if (value == nullptr) {
    fail(ErrorCode::internal, "'{}' is missing or of another type in {{{}}}", name,
         to_string(attrs));
  }
  return *value;
}

std::string text_of(const Ints& values) {
  std::string text = "[";
  for (const std::int64_t value : values) {
    text += fmt::format("{}{}", text.size() > 1 ? "," : "", value);
  }
  return text + "]";
}

template <class T>
std::string text_of(const T& value) {
  return fmt::format("{}", value);
}

}  // namespace

Attrs::Attrs(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

Attrs& Attrs::set(std::string_view name, Attr value) {
  const auto place = std::partition_point(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return entry.first < name; });
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
  return *this;
}

Attrs& Attrs::merge(const Attrs& other) {
  for (const auto& [name, value] : other.entries_) set(name, value);
  return *this;
}

const Attr* Attrs::find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

bool Attrs::flag(std::string_view name) const { return get<bool>(*this, name); }

std::int64_t Attrs::integer(std::string_view name) const { return get<std::int64_t>(*this, name); }

double Attrs::number(std::string_view name) const { return get<double>(*this, name); }

const std::string& Attrs::text(std::string_view name) const {
  return get<std::string>(*this, name);
}

const Ints& Attrs::integers(std::string_view name) const { return get<Ints>(*this, name); }

std::string to_string(const Attrs& attrs) {
  std::string text;
  for (const Attrs::Entry& entry : attrs.entries()) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", entry.first,
                        std::visit([](const auto& value) { return text_of(value); }, entry.second));
  }
  return text;
}

}  // namespace convolt
