#include "core/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

namespace convolt {
namespace {

/// Names are compared without case and separators, so "MaxPool" is "max_pool".
std::string folded(std::string_view name) {
  std::string result;
  for (const char c : name.substr(0, 200)) {
    if (c != '_' && c != '-' && c != ' ') {
      result += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
  }
  return result;
}

/// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB"};
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

std::string list_names(const std::vector<std::string>& names, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    if (i > 0) text += ", ";
    text += names[i];
  }
  if (names.size() > most) text += fmt::format(" and {} more", names.size() - most);
  return text;
}

std::string suggest(std::string_view name, const std::vector<std::string>& known) {
  const std::string wanted = folded(name);
  const std::string* nearest = nullptr;
  std::size_t least = std::string::npos;
  for (const std::string& candidate : known) {
    // The distance takes quadratic time, and nobody types a name this long.
    if (std::max(name.size(), candidate.size()) > 64) continue;
    const std::string other = folded(candidate);
    const std::size_t distance = edit_distance(wanted, other);
    const bool contained = std::min(wanted.size(), other.size()) >= 3 &&
                           (wanted.find(other) != std::string::npos || other.starts_with(wanted));
    if (distance < least && (contained || distance <= std::max<std::size_t>(1, other.size() / 3))) {
      nearest = &candidate;
      least = distance;
    }
  }
  if (nearest != nullptr) return fmt::format("did you mean '{}'?", *nearest);
  return known.empty() ? "there are none" : "expected one of " + list_names(known);
}

}  // namespace convolt
