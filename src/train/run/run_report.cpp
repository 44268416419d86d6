#include "train/run/run_report.hpp"

#include "formats/file.hpp"
#include "frontends/yaml/model_file.hpp"
#include "report/html.hpp"
#include "report/layers.hpp"
#include "session/network_state.hpp"
#include "train/run/curves.hpp"
#include "train/run/run_summary.hpp"
#include "train/scorer.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

std::string_view in_words(const std::optional<Ending>& ending) {
  if (!ending) return "unfinished";
  if (ending == Ending::max_steps) return "stopped as asked";
  return ending == Ending::early_stopping ? "stopped early" : name_of(*ending);
}

std::string headline(const RunSummary& run, const Network& network, const Dataset& data) {
  using html::fact;
  std::string facts;
  for (const Score& score : main_scores(run.test_metrics))
    facts += fact(score.text(), "test " + score.title());
  if (run.test_overlap.value_or(0) > 0) {
    facts += fact(html::count(run.test_overlap.value_or(0)), "test examples also trained on");
  }
  if (!std::isnan(run.test_loss)) facts += fact(html::loss(run.test_loss), "test loss");
  facts += fact(html::count(run.parameters), "parameters") +
           fact(html::rounded(static_cast<double>(run.flops)), "FLOPs an example") +
           fact(html::count(run.steps), fmt::format("steps, {}", in_words(run.ending))) +
           fact(html::duration(run.seconds), "training");
  return html::note(fmt::format("{} training and {} test examples, on {}: {}",
                                html::count(data.train.size()), html::count(data.test.size()),
                                run.device, html::escape(network.device().info().description))) +
         "<div class=facts>\n" + facts + "</div>\n";
}

/// The task's own part.
std::string test_results(Network& network, const Examples& test) {
  if (test.size() == 0 || !Internals::state(network).objective().metrics(test)->has_report())
    return {};
  Scorer scorer(network, test, 0);
  scorer.score();
  return scorer.metrics().report(network.model().class_names());
}

}  // namespace

void write_report(const fs::path& folder, Network& network, const Dataset& data,
                  const TrainingResult& result) {
  const fs::path file = folder / run_file::report;
  try {
    std::error_code ignored;
    if (has_result(folder, result) && fs::exists(file, ignored)) return;
    fs::remove(file, ignored);  // Or a process that dies now would leave an old one to be trusted.
    write_result(folder, result, network.device());
    const RunSummary run = read_run(folder);
    std::string body =
        headline(run, network, data) +
        html::section("The network", html::layers(Internals::state(network).module(),
                                                  ModelFile::stored_text(network.model()))) +
        html::section("Training", html::curves({&run, 1}));
    if (result.test.examples > 0) body += test_results(network, data.test);
    replace_file(file, html::page(fs::canonical(folder, ignored).filename().string(), body));
  } catch (const Error& error) {
    fail(error.code(), "{}. The run itself is saved, and resuming it writes its report",
         error.what());
  }
}

void write_comparison(const std::vector<RunSummary>& runs, const fs::path& file) {
  std::vector<html::Row> rows;
  rows.reserve(runs.size());
  const std::vector<std::string> scores = main_score_column(runs);
  for (const RunSummary& run : runs) {
    rows.push_back({html::run_key(rows.size()) + html::escape(run.folder.string()),
                    scores[1 + rows.size()], html::loss(run.test_loss), html::count(run.parameters),
                    html::rounded(static_cast<double>(run.flops)), html::duration(run.seconds),
                    html::count(run.steps), html::escape(run.device),
                    std::string(in_words(run.ending))});
  }
  const html::Row heading{"run",  scores[0], "test loss", "parameters", "FLOPs",
                          "time", "steps",   "device",    "ending"};
  replace_file(file,
               html::page("Runs compared", html::table("<>>>>>><<", heading, rows) +
                                               html::section("Training", html::curves(runs))));
}

}  // namespace convolt
