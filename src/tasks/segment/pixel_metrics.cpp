#include "tasks/segment/pixel_metrics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/parallel.hpp"
#include "data/masks/read_masks.hpp"
#include "data/originals.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"
#include "report/class_scores.hpp"
#include "report/html.hpp"
#include "report/worst_examples.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/segment/pictures.hpp"

namespace convolt {
namespace {

constexpr std::size_t most_pictures = 12;

double total_of(const std::vector<int64_t>& counts) {
  return static_cast<double>(std::reduce(counts.begin(), counts.end()));
}

}  // namespace

std::vector<double> PixelMetrics::Counts::iou() const {
  std::vector<double> values;
  for (std::size_t c = 0; c < right.size(); ++c) {
    const auto either = static_cast<double>(actual[c] + predicted[c] - right[c]);
    values.push_back(either > 0 ? static_cast<double>(right[c]) / either : NAN);
  }
  return values;
}

double PixelMetrics::Counts::mean_iou() const {
  std::vector<double> values = iou();
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? NAN : std::reduce(values.begin(), values.end()) / std::ssize(values);
}

void PixelMetrics::reset() {
  total_ = Counts(classes_);
  worst_.clear();
}

PixelMetrics::Outcome PixelMetrics::compare(
    int64_t example, const std::function<void(int, int, const VisitScores&)>& produce) const {
  const Mask truth = mask_of(examples_, example, classes_);
  Mask prediction = truth;
  Counts counts(classes_);
  std::vector<float> best;
  std::vector<float> sums;
  std::vector<std::int32_t> picked;
  produce(truth.width, truth.height, [&](int left, int y, int count, const float* scores) {
    picked.resize(count);
    pick_classes(classes_, count, scores, best, picked.data());
    sum_exponentials(classes_, scores, best, sums);
    const int64_t first = int64_t{y} * truth.width + left;
    std::ranges::copy(picked, &prediction.classes[first]);
    for (int x = 0; x < count; ++x) {
      const int64_t label = truth.classes[first + x];
      if (label == Mask::unlabelled) continue;
      counts.loss += std::log(sums[x]) + (best[x] - scores[label * count + x]);
      ++counts.actual[label];
      ++counts.predicted[picked[x]];
      counts.right[label] += picked[x] == label ? 1 : 0;
    }
  });
  if (worst_.size() == most_pictures && counts.mean_iou() >= worst_.back().counts.mean_iou())
    return {example, std::move(counts)};
  return {example, std::move(counts), {html::shrunk(truth), html::shrunk(prediction)}};
}

void PixelMetrics::record(Outcome outcome) {
  total_.loss += outcome.counts.loss;
  for (int64_t c = 0; c < classes_; ++c) {
    total_.right[c] += outcome.counts.right[c];
    total_.actual[c] += outcome.counts.actual[c];
    total_.predicted[c] += outcome.counts.predicted[c];
  }
  const double score = outcome.counts.mean_iou();
  if (std::isnan(score)) return;
  const auto place = std::ranges::upper_bound(
      worst_, score, {}, [](const Outcome& other) { return other.counts.mean_iou(); });
  worst_.insert(place, std::move(outcome));
  if (worst_.size() > most_pictures) worst_.pop_back();
}

void PixelMetrics::add(int64_t first, std::span<const Tensor> values) {
  std::vector<Outcome> outcomes(values[0].shape()[0]);
  run_tasks(std::ssize(outcomes), [&](int64_t n) {
    outcomes[n] = compare(first + n, [&](int width, int height, const VisitScores& visit) {
      stretch_scores(values[0].rows(n, 1), width, height, visit);
    });
  });
  for (Outcome& outcome : outcomes) record(std::move(outcome));
}

bool PixelMetrics::makes_its_batches() const {
  return examples_.originals != nullptr && examples_.originals->fit.tile;
}

void PixelMetrics::add_all(const Forward& forward) {
  for (int64_t example = 0; example < examples_.size(); ++example) {
    const Image image = parse_file(examples_.file(example), decode_image);
    record(compare(example, [&](int width, int height, const VisitScores& visit) {
      if (width != image.size().width || height != image.size().height)
        reject_path(examples_.file(example), "it no longer has the size of its mask");
      scores_in_tiles(image.view(), without_batch(examples_.inputs.shape()),
                      examples_.originals->fit, classes_, forward, visit);
    }));
  }
}

Evaluation PixelMetrics::result() const {
  const double pixels = total_of(total_.actual);
  if (pixels == 0) return no_score();
  Evaluation score =
      make_evaluation(total_.loss / pixels, examples_.size(),
                      {{"miou", total_.mean_iou()}, {"accuracy", total_of(total_.right) / pixels}});
  score.class_metrics["iou"] = total_.iou();
  return score;
}

std::string PixelMetrics::report(const std::vector<std::string>& class_names) const {
  const std::vector<std::string> names = names_for(class_names, classes_);
  std::string figures;
  for (const auto& [example, counts, pictures] : worst_) {
    const std::string name = html::example_name(examples_, example);
    figures += fmt::format("<figure>{}<figcaption><span>{}: mIoU {}</span></figcaption></figure>\n",
                           html::beside_masks(examples_, example, pictures, names, name),
                           html::escape(name), html::percent(counts.mean_iou()));
  }
  return html::section("Scores on the test split",
                       html::class_scores(result(), names, html::swatches(names))) +
         html::section("The worst images, with their masks and the predictions",
                       html::mask_legend(names) + "<div class=gallery>\n" + figures + "</div>\n");
}

}  // namespace convolt
