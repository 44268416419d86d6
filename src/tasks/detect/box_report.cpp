#include "tasks/detect/box_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/chart.hpp"
#include "report/class_scores.hpp"
#include "report/colours.hpp"
#include "report/html.hpp"
#include "report/thumbnail.hpp"
#include "report/worst_examples.hpp"
#include "tasks/detect/scenes.hpp"

namespace convolt::html {
namespace {

constexpr Rgb found_colour{70, 220, 110};
constexpr Rgb missed_colour{255, 210, 40};
constexpr Rgb alarm_colour{255, 70, 70};

std::vector<std::string> box_swatches(std::size_t classes) {
  std::vector<std::string> keys;
  while (keys.size() < classes) keys.push_back(swatch(distinct_colour(keys.size())));
  return keys;
}

struct Mark {
  TrueBox box;
  Rgb colour;
  std::string text;
  bool is_dashed = false;
};

std::string marked_image(const Examples& examples, std::int64_t index,
                         const std::vector<Mark>& marks, std::string_view text) {
  constexpr int longest_side = 320;
  const ImageSize size = scene_size(examples, index, size_of_images(examples.inputs));
  const std::filesystem::path file = examples.file(index);
  const Letterbox small(size, {longest_side, longest_side});
  const Tensor pixels =
      file.empty() ? examples.read(index, 1) : stretched_file(file, {small.width, small.height});
  if (file.empty() && !are_images(pixels.shape())) return {};
  std::string scene = "<div class=scene>" + thumbnail(pixels, text, longest_side);
  const double x = 100.0 / size.width;
  const double y = 100.0 / size.height;
  for (const auto& [box, colour, label, is_dashed] : marks) {
    scene += fmt::format(
        R"(<i{} style="left:{:.1f}%;top:{:.1f}%;width:{:.1f}%;height:{:.1f}%;color:{}">{}</i>)",
        is_dashed ? " class=dashed" : "", x * box.x0, y * box.y0, x * (box.x1 - box.x0),
        y * (box.y1 - box.y0), css_colour(colour), escape(label));
  }
  return scene + "</div>";
}

struct MarkedScene {
  std::int64_t example = 0;
  int misses = 0;
  int alarms = 0;
  std::vector<Mark> marks;
};

/// At an IoU of 0.5.
MarkedScene mark_errors(const Scene& scene, const std::vector<std::string>& classes,
                        double threshold) {
  MarkedScene marked;
  std::vector<bool> is_found(scene.truth.size());
  for (const auto& [box, score, matches] : scene.detections) {
    if (score <= threshold) break;
    if (matches[0] >= 0) is_found[matches[0]] = true;
    marked.alarms += matches[0] < 0 ? 1 : 0;
    marked.marks.push_back(
        matches[0] >= 0
            ? Mark{box, found_colour}
            : Mark{box, alarm_colour, fmt::format("{} {:.2f}", classes[box.label], score)});
  }
  for (std::size_t i = 0; const TrueBox& box : scene.truth) {
    if (is_found[i++] || box.crowd) continue;
    ++marked.misses;
    marked.marks.push_back({box, missed_colour, classes[box.label], true});
  }
  return marked;
}

std::string worst_scenes(const std::vector<Scene>& scenes, const Examples& examples,
                         const std::vector<std::string>& classes, double threshold) {
  constexpr std::size_t most_pictures = 9;
  const auto errors = [](const MarkedScene& scene) { return scene.misses + scene.alarms; };
  std::vector<MarkedScene> worst;
  for (std::int64_t i = 0; i < std::ssize(scenes); ++i) {
    MarkedScene scene = mark_errors(scenes[i], classes, threshold);
    scene.example = i;
    const auto place = std::ranges::upper_bound(worst, errors(scene), std::greater(), errors);
    if (errors(scene) > 0) worst.insert(place, std::move(scene));
    if (worst.size() > most_pictures) worst.pop_back();
  }
  if (worst.empty()) return note("No object is missed, and there is no false alarm.");
  std::string figures;
  for (const auto& [example, misses, alarms, marks] : worst) {
    const std::string name = example_name(examples, example);
    figures += fmt::format(
        "<figure>{}<figcaption><span>{}</span><small>missed: {}, false alarms: {}</small>"
        "</figcaption></figure>\n",
        marked_image(examples, example, marks, name), escape(name), misses, alarms);
  }
  return fmt::format(
      "<p class=legend><span>{}found</span><span>{}missed</span><span>{}false alarm</span>"
      "<span>at a score above {} and an IoU of 0.5</span></p>\n<div class=gallery>\n{}</div>\n",
      swatch(found_colour), swatch(missed_colour), swatch(alarm_colour), threshold, figures);
}

std::string precision_chart(const std::vector<PrecisionCurve>& curves) {
  constexpr std::size_t most_curves = 80;
  const Axis shares{0, 20, 5};
  std::string svg = grid(shares, shares, "%", "recall, in percent");
  for (std::size_t label = 0; label < std::min(curves.size(), most_curves); ++label) {
    std::string points;
    for (int recall = 0; const double precision : curves[label])
      points += fmt::format("{},{:.1f} ", recall++, 100 - 100 * precision);
    svg += fmt::format(R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none">)"
                       R"(<polyline stroke="{}" points="{}"/></svg>)",
                       css_colour(distinct_colour(label)), points);
  }
  return framed_chart("Precision at an IoU of 0.5", svg);
}

}  // namespace

std::string with_true_boxes(const Examples& examples, std::int64_t index,
                            const std::vector<std::string>& classes, std::string_view text) {
  std::vector<Mark> marks;
  for (const TrueBox& box : true_boxes(examples, index))
    marks.push_back({box, distinct_colour(box.label), classes[box.label], box.crowd});
  return marked_image(examples, index, marks, text);
}

std::string box_legend(const std::vector<std::string>& classes) {
  return class_legend(classes, box_swatches(classes.size()), "dashed: a crowd, or difficult");
}

std::string box_report(const std::vector<Scene>& scenes, const Examples& examples,
                       const std::vector<std::string>& classes, double threshold) {
  const auto [score, curves] = mean_average_precision(scenes, examples, std::ssize(classes));
  const std::vector<std::string> keys = box_swatches(classes.size());
  return section("Scores on the test split", "<div class=pair>\n" +
                                                 class_scores(score, classes, keys) +
                                                 precision_chart(curves) + "</div>\n") +
         section("The images with the most errors",
                 worst_scenes(scenes, examples, classes, threshold));
}

}  // namespace convolt::html
