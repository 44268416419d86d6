// Files in the format of COCO's results.

#include <map>
#include <set>

#include "convolt/detection.hpp"
#include "data/file_set.hpp"
#include "data/layout.hpp"
#include "data/originals.hpp"
#include "formats/bytes.hpp"
#include "formats/coco.hpp"
#include "formats/file.hpp"
#include "tasks/detect/box_metrics.hpp"
#include "tasks/detect/scenes.hpp"
#include "train/scorer.hpp"

namespace convolt {
namespace {

std::map<std::string, std::size_t> places_by_id(const Originals& originals) {
  std::map<std::string, std::size_t> places;
  for (const ImageBoxes& image : originals.boxes) {
    const std::size_t place = places.size();
    if (const auto [other, is_new] = places.emplace(plain_coco_id(image.id), place); !is_new) {
      reject("{} and {} would have the same id in a file of results; rename one of them",
             printable(originals.files[other->second].native()),
             printable(originals.files[place].native()));
    }
  }
  return places;
}

/// A run that was trained on data without splits is scored on a tenth of it, which only the run
/// knows.
void expect_most_images(const std::vector<CocoResult>& results,
                        const std::vector<Catalog::Entry>& images) {
  std::set<std::string> seen;
  for (const CocoResult& result : results) seen.insert(result.picture);
  const auto labelled = std::ranges::count_if(
      images, [](const Catalog::Entry& image) { return !image.boxes.boxes.empty(); });
  if (2 * std::ssize(seen) >= labelled) return;
  reject(
      "it has no test split, and the detections are of only {} of its {} images. Put the images "
      "that are to be scored in a split called 'test'",
      seen.size(), images.size());
}

/// With its last split as the test split, and no other.
Dataset load_scored_split(const std::filesystem::path& path, DataOptions options,
                          const std::vector<CocoResult>& results) {
  options.task = "detect";
  options.test_only = true;
  options.input = {1, 1, 1};  // Only the images' sizes are needed.
  options.crop = {};
  auto found = find_data(path, options);
  if (!std::holds_alternative<Catalog>(found)) reject("arrays can't hold boxes");
  Catalog& catalog = std::get<Catalog>(found);
  auto& splits = catalog.splits;
  if (splits.test.empty() && splits.validation.empty()) expect_most_images(results, splits.train);
  if (splits.test.empty())
    splits.test = std::move(splits.validation.empty() ? splits.train : splits.validation);
  splits.train.clear();
  splits.validation.clear();
  return decode_set(label_files(std::move(catalog), options), options).data;
}

}  // namespace

Evaluation save_detections(const std::filesystem::path& file, Network& network,
                           const Examples& examples, std::int64_t batch) {
  const Originals* originals = examples.originals.get();
  if (network.model().task() != "detect" || !has_box_files(examples)) {
    fail(ErrorCode::invalid_argument,
         "saving detections takes a detector, and images with boxes that were read from files");
  }
  places_by_id(*originals);
  if (std::error_code ignored;
      std::filesystem::equivalent(file, originals->boxes[0].source, ignored))
    fail(ErrorCode::invalid_argument, "can't write {}: it holds the data's labels", file.string());
  Scorer scorer(network, examples, batch);
  Evaluation score = scorer.checked_score();
  std::vector<CocoResult> results;
  const std::vector<std::int64_t>& ids = originals->category_ids;
  for (std::size_t i = 0;
       const Scene& scene : dynamic_cast<const BoxMetrics&>(scorer.metrics()).scenes()) {
    for (const Detection& found : scene.detections) {
      const int label = found.box.label;
      if (label < std::ssize(ids) && ids[label] >= 0)
        results.push_back({originals->boxes[i].id, ids[label], found.box, found.score});
    }
    ++i;
  }
  replace_file(file, write_coco_results(results));
  return score;
}

DetectionScores score_detections(const std::filesystem::path& file,
                                 const std::filesystem::path& data, DataOptions options) {
  std::vector<CocoResult> results = parse_file(file, parse_coco_results);
  const Dataset set = in_file(data, [&] { return load_scored_split(data, options, results); });
  const Originals& originals = *set.test.originals;
  const std::map<std::string, std::size_t> places = places_by_id(originals);
  std::map<std::int64_t, int> labels;
  for (int label = 0; const std::int64_t id : originals.category_ids) labels[id] = label++;
  std::vector<Scene> scenes;
  scenes.reserve(places.size());
  for (const ImageBoxes& image : originals.boxes) scenes.push_back({image.boxes});
  for (auto& [picture, category, box, score] : results) {
    const auto place = places.find(plain_coco_id(picture));
    if (place == places.end()) {
      reject_path(file, "the image_id {} isn't in the scored split, whose ids are such as {}",
                  printable(picture), printable(originals.boxes[0].id));
    }
    if (!labels.contains(category))
      reject_path(file, "the category_id {} isn't one of the data's", category);
    box.label = labels[category];
    scenes[place->second].detections.push_back({box, score});
  }
  for (Scene& scene : scenes) scene.match();
  return {mean_average_precision(scenes, set.test, std::ssize(set.classes)).score, set.classes,
          set.notes};
}

}  // namespace convolt
