#include "text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace convolt::cli {
namespace {

/// In bytes; 0 if `text` doesn't start with one. UTF-8 writes U+0080 to U+009F as C2 80 to C2 9F.
std::size_t control_character(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x20 || byte(0) == 0x7F) return 1;
  return text.size() > 1 && byte(0) == 0xC2 && (byte(1) & 0xE0) == 0x80 ? 2 : 0;
}

std::string escape(std::string_view text, bool keep_lines) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = keep_lines && text[0] == '\n' ? 0 : control_character(text);
    result += length == 0 ? std::string(1, text[0])
                          : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[length - 1]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::size_t characters(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) { return escape(text, false); }

std::string printable_lines(std::string_view text) { return escape(text, true); }

std::string with_commas(std::int64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", with_commas(count), count == 1 ? one : many);
}

std::string with_prefix(double value) {
  std::string_view prefixes = " kMGTP";
  for (; value >= 999.5 && prefixes.size() > 1; value /= 1000) prefixes.remove_prefix(1);
  if (prefixes[0] == ' ') return fmt::format("{:.0f}", value);
  return fmt::format("{:.3g} {}", value, prefixes[0]);
}

std::string as_loss(double loss) {
  return loss < 1e6 ? fmt::format("{:.4f}", loss) : fmt::format("{:.1e}", loss);
}

std::string as_bytes(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  std::string_view prefixes = "KMGTP";
  double value = static_cast<double>(bytes) / 1024;
  for (; value >= 1024 && prefixes.size() > 1; value /= 1024) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", value, prefixes[0]);
}

std::string as_duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

// In one write, which fprintf doesn't promise, so that the lines of several ranks don't mix.
void tell(std::string line) noexcept { std::fputs(line.append("\n").c_str(), stderr); }

Table::Table(std::string_view alignment, std::vector<std::string> heading)
    : alignment_(alignment), rows_{std::move(heading)} {}

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

void Table::print() const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], characters(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - characters(row[i]), ' ');
      line += (alignment_[i] == '>' ? gap + row[i] : row[i] + gap) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace convolt::cli
