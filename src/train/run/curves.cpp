#include "train/run/curves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "objective/metrics.hpp"
#include "report/chart.hpp"
#include "report/html.hpp"

namespace convolt::html {
namespace {

struct Point {
  double epoch = 0;
  double value = 0;
};

struct Series {
  std::string color;
  bool dashed = false;
  std::vector<Point> points;
};

/// The first ones stay apart for most kinds of colour blindness, and on dark paper too.
std::string color_of(std::size_t place) {
  constexpr std::array colors{"#2f6fde", "#e0782b", "#1a9e77", "#c2549d", "#b59a00", "#4fb0d9"};
  return place < colors.size() ? colors[place] : fmt::format("hsl({} 55% 50%)", place * 137 % 360);
}

std::string key(std::string_view color, bool dashed) {
  return fmt::format(R"(<i class=key style="border-top: 2px {} {}"></i>)",
                     dashed ? "dashed" : "solid", color);
}

std::string draw(const Series& series, const Axis& x, const Axis& y, std::string_view unit) {
  constexpr std::size_t most_dots = 40;
  std::string line;
  std::string dots;
  for (const Point& point : series.points) {
    const double left = x.percent(point.epoch);
    const double top = 100 - y.percent(point.value);
    line += fmt::format("{:.2f},{:.2f} ", left, top);
    if (series.points.size() > most_dots) continue;
    dots += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.2f}%" r="2.5" fill="{}">)"
                        "<title>epoch {}: {:.4g}{}</title></circle>",
                        left, top, series.color, point.epoch, point.value, unit);
  }
  return fmt::format(R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none">)"
                     R"(<polyline stroke="{}"{} points="{}"/></svg>{})",
                     series.color, series.dashed ? R"( stroke-dasharray="5 4")" : "", line, dots);
}

/// Empty if there is no point to show.
std::string chart(std::string_view title, std::string_view unit, const std::vector<Series>& all) {
  Point least{INFINITY, INFINITY};
  Point most{-INFINITY, -INFINITY};
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      least = {std::min(least.epoch, point.epoch), std::min(least.value, point.value)};
      most = {std::max(most.epoch, point.epoch), std::max(most.value, point.value)};
    }
  }
  if (least.epoch > most.epoch) return "";
  const Axis x = Axis::covering(least.epoch, most.epoch, 1);
  const Axis y = Axis::covering(least.value, most.value, unit.empty() ? 1e-9 : 0.01);
  std::string svg = grid(x, y, unit, "epoch");
  for (const Series& series : all) svg += "\n" + draw(series, x, y, unit);
  return framed_chart(title, svg);
}

template <class Measure>
Series series_of(const RunSummary& run, std::size_t place, bool dashed, const Measure& measure) {
  Series series{color_of(place), dashed};
  for (const EpochResult& epoch : run.epochs) {
    const double value = measure(epoch);
    if (std::abs(value) < 1e100) series.points.push_back({static_cast<double>(epoch.epoch), value});
  }
  return series;
}

}  // namespace

std::string run_key(std::size_t place) { return key(color_of(place), false); }

std::string curves(std::span<const RunSummary> runs) {
  std::vector<Series> losses;
  std::map<std::string, std::vector<Series>> scores;  // By metric.
  std::string split = runs.empty() ? "" : runs[0].held_out;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    using Epoch = const EpochResult&;
    losses.push_back(series_of(runs[i], i, true, [](Epoch e) { return e.train_loss; }));
    losses.push_back(series_of(runs[i], i, false, [](Epoch e) { return e.held_out.loss; }));
    if (!runs[i].epochs.empty() && !runs[i].epochs[0].held_out.metrics.empty()) {
      const Score score{runs[i].epochs[0].held_out.metrics.begin()->first};
      scores[score.name].push_back(series_of(runs[i], i, false, [&](Epoch e) {
        return (score.is_share() ? 100 : 1) * metric_of(e.held_out, score.name);
      }));
    }
    if (runs[i].held_out != split) split = "held-out";
  }
  std::string charts = chart("Loss", "", losses);
  for (const auto& [name, all] : scores) {
    const Score score{name};
    charts += chart(name == "accuracy" ? "Accuracy" : escape(score.title()),
                    score.is_share() ? "%" : "", all);
  }
  if (charts.empty()) return note("No epoch has finished.");
  const std::string color = runs.size() == 1 ? color_of(0) : "var(--dim)";
  return fmt::format(
      "<div class=legend><span>{}training</span><span>{}{}</span></div>\n"
      "<div class=pair>\n{}</div>\n",
      key(color, true), key(color, false), escape(split), charts);
}

}  // namespace convolt::html
