#pragma once

#include <algorithm>
#include <cmath>
#include <string>

namespace convolt::html {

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

/// The lines and numbers of a chart, as SVG. Places in it are percentages, so the chart takes any
/// width while its text keeps its size.
std::string grid(const Axis& x, const Axis& y, std::string_view unit, std::string_view x_title);

/// An element that holds such SVG, under a title that is markup.
std::string framed_chart(std::string_view title, const std::string& svg);

}  // namespace convolt::html
