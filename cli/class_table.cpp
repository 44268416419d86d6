#include "class_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "text.hpp"

namespace convolt::cli {
namespace {

constexpr std::size_t most_classes = 20;

std::vector<std::string> first_cells(int label, const std::string& name, const ClassScore& score) {
  return {std::to_string(label), name, with_commas(score.examples),
          score.examples > 0 ? fmt::format("{:.1f}%", 100 * score.accuracy) : "-"};
}

void print_matrix(const std::vector<ClassScore>& classes, const std::vector<std::string>& names) {
  const int count = static_cast<int>(classes.size());
  std::vector<std::string> heading{"", "class", "examples", "accuracy"};
  for (int guess = 0; guess < count; ++guess) heading.push_back(fmt::format("as {}", guess));
  Table table("><>>" + std::string(count, '>'), heading);
  for (int label = 0; label < count; ++label) {
    std::vector<std::string> row = first_cells(label, names[label], classes[label]);
    row.resize(heading.size(), "0");
    for (const auto& [guess, times] : classes[label].guesses) {
      row[row.size() - count + guess] = std::to_string(times);
    }
    table.add(std::move(row));
  }
  table.print();
}

std::string commonest_mistake(int label, const ClassScore& score,
                              const std::vector<std::string>& names) {
  std::string text;
  std::int64_t most = 0;
  for (const auto& [guess, times] : score.guesses) {
    if (guess == label || times <= most) continue;
    most = times;
    text = fmt::format("{} ({})", names[guess], times);
  }
  return text;
}

void print_weakest(const std::vector<ClassScore>& classes, const std::vector<std::string>& names) {
  std::vector<int> labels;
  for (int label = 0; label < std::ssize(classes); ++label) {
    if (classes[label].examples > 0) labels.push_back(label);
  }
  std::stable_sort(labels.begin(), labels.end(),
                   [&](int a, int b) { return classes[a].accuracy < classes[b].accuracy; });
  labels.resize(std::min(labels.size(), most_classes));
  Table table("><>><", {"", "weakest classes", "examples", "accuracy", "most often taken for"});
  for (const int label : labels) {
    std::vector<std::string> row = first_cells(label, names[label], classes[label]);
    row.push_back(commonest_mistake(label, classes[label], names));
    table.add(std::move(row));
  }
  table.print();
}

}  // namespace

void print_classes(const std::vector<ClassScore>& classes, const std::vector<std::string>& names) {
  (classes.size() <= most_classes ? print_matrix : print_weakest)(classes, names);
  fmt::print("\n");
}

void print_class_metrics(const Evaluation& score, const std::vector<std::string>& names) {
  constexpr std::size_t most_rows = 200;
  const std::size_t count = score.class_metrics.begin()->second.size();
  std::vector<std::string> heading{"", "class"};
  for (const auto& [name, values] : score.class_metrics) heading.push_back(Score{name}.title());
  Table table("><" + std::string(score.class_metrics.size(), '>'), heading);
  for (std::size_t i = 0; i < std::min(count, most_rows); ++i) {
    std::vector<std::string> row{std::to_string(i), i < names.size() ? names[i] : ""};
    for (const auto& [name, values] : score.class_metrics)
      row.push_back(Score{name, values[i]}.text());
    table.add(std::move(row));
  }
  if (count > most_rows) table.add({"", fmt::format("and {} more", count - most_rows)});
  table.print();
  fmt::print("\n");
}

}  // namespace convolt::cli
