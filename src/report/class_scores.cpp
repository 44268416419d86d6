#include "report/class_scores.hpp"

#include <fmt/core.h>

#include "report/html.hpp"

namespace convolt::html {

std::string class_scores(const Evaluation& score, const std::vector<std::string>& names,
                         const std::vector<std::string>& keys) {
  constexpr std::size_t most_rows = 300;
  Row heading{""};
  std::vector<Row> rows;
  for (std::size_t i = 0; i < std::min(names.size(), most_rows); ++i)
    rows.push_back({(keys.empty() ? "" : keys[i]) + escape(names[i])});
  for (const auto& [name, values] : score.class_metrics) {
    heading.push_back(Score{name}.title());
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(Score{name, values[i]}.text());
  }
  return table("<" + std::string(heading.size() - 1, '>'), heading, rows) +
         (rows.size() < names.size()
              ? note(fmt::format("The first {} of {}.", rows.size(), names.size()))
              : "");
}

}  // namespace convolt::html
