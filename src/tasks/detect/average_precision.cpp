#include "tasks/detect/average_precision.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "data/originals.hpp"
#include "objective/metrics.hpp"
#include "tasks/detect/scenes.hpp"

namespace convolt {
namespace {

/// As NumPy's linspace rounds it, which decides the cases on the edge.
double level_of(int index, int count, double first, double last) {
  return index == count - 1 ? last : first + index * ((last - first) / (count - 1));
}

/// With a crowd, it is the share of the detection that lies in that.
double overlap_of(const TrueBox& found, const TrueBox& truth) {
  const auto area = [](const TrueBox& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); };
  const double width = std::min(found.x1, truth.x1) - std::max(found.x0, truth.x0);
  const double height = std::min(found.y1, truth.y1) - std::max(found.y0, truth.y0);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  return shared / (truth.crowd ? area(found) : area(found) + area(truth) - shared);
}

/// Numbers sort as such, and text by its bytes.
std::vector<std::size_t> in_order_of_ids(const Examples& examples, std::size_t count) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (!has_box_files(examples)) return order;
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    const std::string_view id = examples.originals->boxes[i].id;
    return id.starts_with('"') ? std::pair(SIZE_MAX, id.substr(0, id.size() - 1))
                               : std::pair(id.size(), id);
  });
  return order;
}

/// A class's detections in all images.
struct Ranking {
  struct Entry {
    const Detection* detection;
    const Scene* scene;
  };

  PrecisionCurve curve(int level) const {
    PrecisionCurve best(recall_levels);
    double right = 0;
    double all = 0;
    int reached = 0;
    for (const auto& [detection, scene] : entries) {
      const int match = detection->matches[level];
      if (match >= 0 && scene->truth[match].crowd) continue;
      right += match >= 0 ? 1 : 0;
      all += 1;
      while (reached + 1 < recall_levels &&
             level_of(reached + 1, recall_levels, 0, 1) <= right / objects)
        ++reached;
      best[reached] = std::max(best[reached], right / all);
    }
    for (int i = recall_levels - 1; i > 0; --i) best[i - 1] = std::max(best[i - 1], best[i]);
    return best;
  }

  std::vector<Entry> entries;
  double objects = 0;
};

double mean_of_known(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? NAN : std::reduce(values.begin(), values.end()) / std::ssize(values);
}

}  // namespace

void Scene::match() {
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  std::map<int, std::int64_t> counts;
  std::vector<Detection> counted;
  for (const Detection& found : detections) {
    if (++counts[found.box.label] <= most_detections()) counted.push_back(found);
  }
  detections = std::move(counted);

  std::vector<std::array<bool, iou_levels>> is_taken(truth.size());
  for (Detection& found : detections) {
    // An object goes before any crowd, then the larger overlap, and then the later box.
    std::array<std::pair<bool, double>, iou_levels> best{};
    found.matches.fill(-1);
    for (int i = 0; i < std::ssize(truth); ++i) {
      if (truth[i].label != found.box.label) continue;
      const std::pair rank(!truth[i].crowd, overlap_of(found.box, truth[i]));
      for (int level = 0;
           level < iou_levels && rank.second >= level_of(level, iou_levels, 0.5, 0.95); ++level) {
        if (is_taken[i][level] || rank < best[level]) continue;
        best[level] = rank;
        found.matches[level] = i;
      }
    }
    for (int level = 0; level < iou_levels; ++level) {
      if (best[level].first) is_taken[found.matches[level]][level] = true;
    }
  }
}

MeanAveragePrecision mean_average_precision(const std::vector<Scene>& scenes,
                                            const Examples& examples, std::int64_t classes) {
  std::vector<Ranking> rankings(classes);
  for (const std::size_t i : in_order_of_ids(examples, scenes.size())) {
    for (const TrueBox& box : scenes[i].truth) rankings[box.label].objects += box.crowd ? 0 : 1;
    for (const Detection& found : scenes[i].detections)
      rankings[found.box.label].entries.push_back({&found, &scenes[i]});
  }
  MeanAveragePrecision result;
  std::vector<double> ap;
  std::vector<double> ap50;
  for (Ranking& ranking : rankings) {
    std::ranges::stable_sort(ranking.entries, std::greater(),
                             [](const Ranking::Entry& entry) { return entry.detection->score; });
    std::vector<double> by_level;
    for (int level = 0; ranking.objects > 0 && level < iou_levels; ++level)
      by_level.push_back(mean_of_known(ranking.curve(level)));
    result.curves.push_back(by_level.empty() ? PrecisionCurve() : ranking.curve(0));
    ap.push_back(mean_of_known(by_level));
    ap50.push_back(by_level.empty() ? NAN : by_level[0]);
  }
  result.score = make_evaluation(NAN, std::ssize(scenes),
                                 {{"map", mean_of_known(ap)}, {"map50", mean_of_known(ap50)}});
  result.score.class_metrics = {{"ap", ap}, {"ap50", ap50}};
  return result;
}

}  // namespace convolt
