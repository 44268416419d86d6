#include "run_table.hpp"

#include <fmt/core.h>

#include "json.hpp"
#include "text.hpp"

namespace convolt::cli {

void print_runs(const std::vector<RunSummary>& runs, bool as_json) {
  if (as_json) return json::print(runs);
  const auto known = [](double value, const std::string& text) {
    return std::isnan(value) ? "-" : text;
  };
  const std::vector<std::string> scores = main_score_column(runs);
  Table table("<>>>>>><<", {"run", scores[0], "test loss", "parameters", "FLOPs", "time", "steps",
                            "device", "ending"});
  for (std::size_t i = 0; const RunSummary& run : runs) {
    table.add({run.folder.string(), scores[++i],
               known(run.test_loss, fmt::format("{:.4f}", run.test_loss)),
               with_commas(run.parameters), with_prefix(static_cast<double>(run.flops)),
               run.ending ? as_duration(run.seconds) : "-", with_commas(run.steps),
               run.ending ? run.device : "-",
               std::string(run.ending ? name_of(*run.ending) : "unfinished")});
  }
  table.print();
}

}  // namespace convolt::cli
