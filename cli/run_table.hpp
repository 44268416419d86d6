#pragma once

#include "convolt/runs.hpp"

namespace convolt::cli {

/// A row for each run, in the order given.
void print_runs(const std::vector<RunSummary>& runs, bool as_json);

}  // namespace convolt::cli
