#include "train/run/curves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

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

/// A range between round numbers.
struct Axis {
  double low = 0;
  double step = 1;
  int steps = 1;

  static Axis covering(double least, double most, double least_step) {
    const double rough = std::max({(most - least) / 5, std::abs(most) / 1000, least_step});
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double digit = rough / power;
    const double step = power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    const double first = std::min(std::floor(least / step), std::ceil(most / step) - 1);
    const double low = step * (least >= 0 ? std::max(first, 0.0) : first);
    return {low, step, std::max(1, static_cast<int>(std::ceil((most - low) / step - 1e-9)))};
  }

  double tick(int i) const { return low + i * step; }
  double percent(double value) const { return 100 * (value - low) / (step * steps); }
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

/// Places are percentages, so the chart takes any width while its text keeps its size.
std::string grid(const Axis& x, const Axis& y, std::string_view unit) {
  std::string svg;
  for (int i = 0; i <= y.steps; ++i) {
    svg += fmt::format(R"(<line x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/>)"
                       R"(<text x="-8" y="{0:.2f}%" dy="4" text-anchor="end">{1:.5g}{2}</text>)",
                       100 - y.percent(y.tick(i)), y.tick(i), unit);
  }
  for (int i = 0; i <= x.steps; ++i) {
    svg += fmt::format(R"(<text x="{:.2f}%" y="100%" dy="18" text-anchor="middle">{:.0f}</text>)",
                       x.percent(x.tick(i)), x.tick(i));
  }
  return svg + R"(<text x="50%" y="100%" dy="34" text-anchor="middle">epoch</text>)";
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
  std::string svg = grid(x, y, unit);
  for (const Series& series : all) svg += "\n" + draw(series, x, y, unit);
  return fmt::format(
      "<div><h3>{0}</h3><div class=chart><svg role=img aria-label=\"{0}\">{1}</svg></div></div>\n",
      title, svg);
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
  std::vector<Series> accuracies;
  std::string split = runs.empty() ? "" : runs[0].held_out;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    using Epoch = const EpochResult&;
    losses.push_back(series_of(runs[i], i, true, [](Epoch e) { return e.train_loss; }));
    losses.push_back(series_of(runs[i], i, false, [](Epoch e) { return e.held_out.loss; }));
    accuracies.push_back(
        series_of(runs[i], i, false, [](Epoch e) { return 100 * e.held_out.accuracy; }));
    if (runs[i].held_out != split) split = "held-out";
  }
  const std::string charts = chart("Loss", "", losses) + chart("Accuracy", "%", accuracies);
  if (charts.empty()) return note("No epoch has finished.");
  const std::string color = runs.size() == 1 ? color_of(0) : "var(--dim)";
  return fmt::format(
      "<div class=legend><span>{}training</span><span>{}{}</span></div>\n"
      "<div class=pair>\n{}</div>\n",
      key(color, true), key(color, false), escape(split), charts);
}

}  // namespace convolt::html
