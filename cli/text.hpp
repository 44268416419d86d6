#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace convolt::cli {

/// A name from outside, with its control characters spelled out ("\x1b") so that it can't steer the
/// terminal or pass for two lines.
std::string printable(std::string_view text);

/// The same, keeping line breaks.
std::string printable_lines(std::string_view text);

/// "1,234,567".
std::string with_commas(std::int64_t count);

/// "1 step", "2,000 steps".
std::string counted(std::int64_t count, std::string_view one, std::string_view many);

/// "4.09 G".
std::string with_prefix(double value);

/// "0.3125", "1.9e+34".
std::string as_loss(double loss);

/// "1.5 GiB".
std::string as_bytes(std::int64_t bytes);

/// "0.52 s", "12.3 s", "4 min 05 s", "2 h 10 min".
std::string as_duration(double seconds);

/// Writes a line to standard error. A closed log is no reason to stop, so this never throws.
void tell(std::string line) noexcept;

/// Columns as wide as their widest cell.
class Table {
 public:
  /// `alignment` has a '<' or a '>' for each column.
  Table(std::string_view alignment, std::vector<std::string> heading);

  void add(std::vector<std::string> row);
  void print() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace convolt::cli
