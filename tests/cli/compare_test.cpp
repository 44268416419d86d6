#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/sandbox.hpp"
#include "formats/file.hpp"

namespace convolt::test {
namespace {

using nlohmann::json;
using Report = Sandbox;
using Comparison = Sandbox;

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_F(Report, ShowsTheNetTheCurvesTheConfusionAndTheMistakes) {
  write_images("data/train/<b>", 6, 0, 0);
  write_images("data/test/<b>", 2, 200, 0);  // They look like the class 'red'.
  ASSERT_DOUBLE_EQ(train({"--out", "run", "--epochs", "6"}).at("test_accuracy"), 0.6);
  const std::string page = read_file(dir / "run/report.html");
  EXPECT_EQ(occurrences(page, "<b>60.00%</b>"), 1);
  EXPECT_EQ(occurrences(page, "8×2×2"), 3);
  EXPECT_EQ(occurrences(page, "<circle"), 3 * 6);
  EXPECT_EQ(occurrences(page, "<td title="), 3);
  EXPECT_EQ(occurrences(page, "<b>&#60;b&#62;</b><span>as red</span>"), 2);
  EXPECT_EQ(occurrences(page, R"(src="data:image/png;base64,iVBORw0KGgo)"), 2);
  EXPECT_EQ(occurrences(page, "src="), 2);
  EXPECT_EQ(occurrences(page, "href") + occurrences(page, "<script"), 0);
}

TEST_F(Report, StaysSmallWithManyClassesAndFollowsAResumedRun) {
  for (int i = 0; i < 300; ++i) write_images(fmt::format("data/train/{}", i), 1, i % 200, 0);
  train({"--out", "run", "--steps", "0"});
  EXPECT_EQ(occurrences(read_file(dir / "run/report.html"), "No epoch has finished"), 1);
  train({"--out", "run", "--resume"});
  const std::string page = read_file(dir / "run/report.html");
  EXPECT_EQ(occurrences(page, "A square is 3 × 3 classes"), 1);
  EXPECT_EQ(occurrences(page, "steps, finished"), 1);
  EXPECT_LT(page.size(), 30'000);
}

TEST_F(Comparison, SeveralModelsTrainAsEachWouldAlone) {
  dir.write("grey.yaml", "input: [1, 4, 4]\nlayers: [flatten, linear: {features: classes}]");
  const json alone = train({"--deterministic"});
  const Words words{"train", "net.yaml", "grey.yaml",       "net.yaml", "--data",  "data",
                    "--out", "all",      "--deterministic", "--json",   "--resume"};
  const Outcome outcome = convolt(words);
  const json runs = outcome.json().at("runs");
  EXPECT_EQ(occurrences(outcome.err, "read again"), 1);
  EXPECT_EQ(runs.at(1).at("out"), "all/net-2");
  EXPECT_EQ(runs.at(1).at("test_loss"), alone.at("test_loss"));
  EXPECT_EQ(runs.at(2).at("parameters"), 34);
  EXPECT_EQ(convolt(words).out, outcome.out);
  EXPECT_EQ(convolt({"compare", "all/net", "all/net-2", "all/grey", "--json"}).out, outcome.out);
}

TEST_F(Comparison, OneFailureDoesNotStopTheOthers) {
  dir.write("wild.yaml",
            "layers: [flatten, linear: {features: classes}]\ntrain: {lr: 1e38, precision: f32}");
  dir.write("typo.yaml", "layers: [rleu]");
  EXPECT_TRUE(failed(convolt({"train", "net.yaml", "typo.yaml", "--data", "data"}), 2, "rleu"));
  EXPECT_FALSE(std::filesystem::exists(dir / "runs"));
  const Outcome outcome = convolt({"train", "wild.yaml", "net.yaml", "--data", "data"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(occurrences(outcome.err, "wild.yaml failed"), 1) << outcome.err;
  EXPECT_EQ(occurrences(outcome.out, "\nruns/"), 1);
}

TEST_F(Comparison, OverlaysCurvesAndNamesWhatIsNoRun) {
  train({"--out", "a"});
  train({"--out", "b", "--epochs", "3"});
  std::filesystem::remove(dir / "b/result.json");
  const Outcome outcome = convolt({"compare", "a", "b", "--html", "both.html"});
  EXPECT_EQ(occurrences(outcome.out, "100.00%"), 1) << outcome.out;
  EXPECT_EQ(occurrences(outcome.out, "unfinished"), 1);
  EXPECT_EQ(occurrences(read_file(dir / "both.html"), "<circle"), 3 * (2 + 3));

  EXPECT_TRUE(failed(convolt({"compare", "a", "data"}), 2, "data: expected a run folder"));
  EXPECT_TRUE(failed(convolt({"compare", "a", "--html", "no/page.html"}), 2, "doesn't exist"));
  dir.write("a/result.json", "{}");
  EXPECT_TRUE(failed(convolt({"compare", "a"}), 2, "a/result.json"));
  dir.write("b/metrics.csv", "epoch,steps,train_loss\n1,3,low");
  EXPECT_TRUE(failed(convolt({"compare", "b"}), 2, "b/metrics.csv: line 2: column 3 is 'low'"));
}

}  // namespace
}  // namespace convolt::test
