#include "tasks/classify/confusion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/portable.hpp"
#include "report/html.hpp"

namespace convolt::html {
namespace {

using Classes = std::vector<ClassScore>;
using Names = std::vector<std::string>;
using Rgb = std::array<int, 3>;

constexpr int64_t most_in_table = 24;
constexpr int64_t most_pixels = 125;  ///< So that one still shows on a phone.
constexpr std::size_t most_listed = 8;
constexpr Rgb right{47, 111, 222};
constexpr Rgb wrong{224, 90, 43};

/// The root keeps a few mistakes visible beside a full diagonal.
double strength(double share) { return std::sqrt(share); }

std::string cell(int64_t times, int64_t examples, bool is_right) {
  if (times == 0) return "<td></td>";
  const Rgb& color = is_right ? right : wrong;
  const double share = static_cast<double>(times) / static_cast<double>(examples);
  return fmt::format(R"html(<td title="{}" style="background: rgb({} {} {} / {:.2f})">{}</td>)html",
                     percent(share), color[0], color[1], color[2], 0.7 * strength(share),
                     count(times));
}

std::string matrix(const Classes& classes, const Names& names) {
  std::string rows = "<tr><th></th>";
  for (std::size_t guess = 0; guess < classes.size(); ++guess) {
    rows += fmt::format("<th><span>{}</span></th>", escape(names[guess]));
  }
  rows += "<th>right</th></tr>\n";
  for (int label = 0; label < std::ssize(classes); ++label) {
    const ClassScore& score = classes[label];
    rows += fmt::format(R"(<tr><th title="{0}">{0}</th>)", escape(names[label]));
    for (int guess = 0; guess < std::ssize(classes); ++guess) {
      const auto found = score.guesses.find(guess);
      rows +=
          cell(found == score.guesses.end() ? 0 : found->second, score.examples, guess == label);
    }
    rows += fmt::format("<th>{}</th></tr>\n", percent(score.accuracy));
  }
  return note("A row is the true class, and a column the guess.") +
         "<div class=scroll><table class=matrix>\n" + rows + "</table></div>\n";
}

/// A pixel stands for `span` × `span` cells, and shows whichever are more: its right guesses or its
/// wrong ones.
std::string picture(const Classes& classes) {
  const int64_t span = ceil_div(std::ssize(classes), most_pixels);
  const auto side = static_cast<int>(ceil_div(std::ssize(classes), span));
  std::vector<double> examples(side);
  std::vector<std::array<double, 2>> tallies(static_cast<std::size_t>(side) * side);
  for (int label = 0; label < std::ssize(classes); ++label) {
    examples[label / span] += static_cast<double>(classes[label].examples);
    for (const auto& [guess, times] : classes[label].guesses) {
      tallies[label / span * side + guess / span][guess == label ? 0 : 1] +=
          static_cast<double>(times);
    }
  }
  Image map({side, side, 3});
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    const auto [hits, misses] = tallies[i];
    const Rgb& color = hits >= misses ? right : wrong;
    const double most = std::max(hits, misses);
    const double opacity = most > 0 ? strength(most / examples[i / side]) : 0;
    for (std::size_t c = 0; c < color.size(); ++c) {
      map.pixels()[3 * i + c] = static_cast<uint8_t>(std::lround(255 + (color[c] - 255) * opacity));
    }
  }
  const std::string scale = span > 1 ? fmt::format(" A square is {0} × {0} classes.", span) : "";
  return "<div class=map>" + image(map.view(), "The confusion matrix") +
         note("True classes run down, and guesses across." + scale) + "</div>\n";
}

std::string weakest(const Classes& classes, const Names& names) {
  std::vector<std::pair<double, int>> ranks;
  for (int label = 0; label < std::ssize(classes); ++label) {
    if (classes[label].accuracy < 1) ranks.emplace_back(classes[label].accuracy, label);
  }
  std::ranges::sort(ranks);
  ranks.resize(std::min(ranks.size(), most_listed));
  std::vector<Row> rows;
  rows.reserve(ranks.size());
  for (const auto& [accuracy, label] : ranks) {
    rows.push_back({escape(names[label]), count(classes[label].examples), percent(accuracy)});
  }
  return rows.empty() ? "" : table("<>>", {"weakest classes", "examples", "right"}, rows);
}

std::string commonest(const Classes& classes, const Names& names) {
  std::vector<std::tuple<int64_t, int, int>> ranks;
  for (int label = 0; label < std::ssize(classes); ++label) {
    for (const auto& [guess, times] : classes[label].guesses) {
      if (guess != label) ranks.emplace_back(-times, label, guess);
    }
  }
  std::ranges::sort(ranks);
  ranks.resize(std::min(ranks.size(), most_listed));
  std::vector<Row> rows;
  rows.reserve(ranks.size());
  for (const auto& [minus_times, label, guess] : ranks) {
    rows.push_back({count(-minus_times), escape(names[label]), escape(names[guess])});
  }
  return rows.empty() ? "" : table("><<", {"times", "most confused", "taken for"}, rows);
}

}  // namespace

std::string confusion(const Classes& classes, const Names& names) {
  if (std::ssize(classes) <= most_in_table) return matrix(classes, names);
  return fmt::format("<div class=pair>\n{}<div>\n{}<br>\n{}</div></div>\n", picture(classes),
                     weakest(classes, names), commonest(classes, names));
}

}  // namespace convolt::html
