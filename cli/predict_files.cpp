#include "predict_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "convolt/error.hpp"
#include "json.hpp"
#include "result_ledger.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* mask_ending = ".png";
constexpr const char* overlay_ending = ".overlay.jpg";
constexpr const char* boxes_ending = ".jpg";

/// The deepest folder that has all of the INPUTs in it, or is one of them.
fs::path root_of(const std::vector<std::string>& inputs) {
  fs::path common;
  for (const std::string& input : inputs) {
    const fs::path path = fs::absolute(input).lexically_normal();
    const fs::path folder = (fs::is_directory(path) ? path / "" : path).parent_path();
    if (common.empty()) common = folder;
    const auto end =
        std::mismatch(common.begin(), common.end(), folder.begin(), folder.end()).first;
    fs::path shared;
    for (auto part = common.begin(); part != end; ++part) shared /= *part;
    common = shared;
  }
  return common;
}

/// For each image, the path of its results without their endings.
std::vector<std::string> result_stems(const Arguments& arguments,
                                      const std::vector<fs::path>& images) {
  const fs::path root = root_of(arguments.inputs);
  const auto place_of = [&](const fs::path& image) {
    return arguments.out / fs::absolute(image).lexically_normal().lexically_relative(root);
  };
  // A stem may also be another image's whole name.
  std::map<fs::path, std::set<fs::path>> rivals;
  for (const fs::path& image : images) {
    rivals[place_of(image).replace_extension()].insert(place_of(image));
    rivals[place_of(image)].insert(place_of(image));
  }
  std::vector<std::string> stems;
  for (const fs::path& image : images) {
    const fs::path stem = place_of(image).replace_extension();
    stems.push_back(rivals[stem].size() > 1 ? place_of(image) : stem);
  }
  return stems;
}

void refuse_overwriting(const std::vector<fs::path>& images, const std::vector<std::string>& stems,
                        const std::vector<const char*>& endings, const ResultLedger& ledger) {
  const auto identity = [](const fs::path& file) {
    struct stat facts {};
    return stat(file.c_str(), &facts) == 0 ? std::optional(std::pair(facts.st_dev, facts.st_ino))
                                           : std::nullopt;
  };
  std::set<decltype(identity({}))> inputs;
  for (const fs::path& image : images) inputs.insert(identity(image));
  inputs.erase(std::nullopt);
  for (const std::string& stem : stems) {
    for (const char* ending : endings) {
      const std::string file = stem + ending;
      if (inputs.contains(identity(file))) {
        throw Error(ErrorCode::invalid_argument,
                    "can't write " + file + ": it is one of the inputs; give --out another folder");
      }
      ledger.expect_replaceable(file);
    }
  }
}

/// Calls `finish(prediction, stem, row)` for each image, and prints the JSON if that is wanted. The
/// stem is where its files with these `endings` go, or empty without --out.
template <class Finish>
Predictions predict_each(const Arguments& arguments, const Model& model,
                         const std::vector<fs::path>& images,
                         const std::vector<const char*>& endings, const Finish& finish) {
  for (const fs::path& image : images) {
    if (image.extension() != ".npy") continue;
    throw Error(ErrorCode::invalid_argument,
                image.string() + " is no image file; --output FILE.npy saves the model's values");
  }
  std::vector<std::string> stems(images.size());
  std::optional<ResultLedger> ledger;
  if (!arguments.out.empty()) {
    stems = result_stems(arguments, images);
    refuse_overwriting(images, stems, endings, ledger.emplace(arguments.out));
  }

  ProgressBar bar;
  const ProgressCallback on_progress = bar.counter("predicting");
  Network network =
      make_network(arguments, model, Device(arguments.device, arguments.cpu), bar, Tuning::off);
  load_trained_weights(arguments, network);
  Predictions predictions{.shape = {std::ssize(images)}};
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Prediction prediction = network.infer_file(images[i], {.threshold = arguments.threshold});
    std::error_code ignored;  // Saving says what is wrong.
    if (ledger) fs::create_directories(fs::path(stems[i]).parent_path(), ignored);
    finish(prediction, stems[i], predictions.rows.emplace_back(PredictedRow{.file = images[i]}));
    for (const char* ending : endings) {
      if (ledger) ledger->add(stems[i] + ending);
    }
    on_progress(std::ssize(predictions.rows), std::ssize(images));
  }
  bar.clear();
  if (arguments.json) json::print(predictions, network);
  return predictions;
}

}  // namespace

void predict_masks(const Arguments& arguments, Model model, const std::vector<fs::path>& images) {
  if (is_classifier(model) || model.task_name() == "regress" || model.task_name() == "multilabel") {
    throw Error(ErrorCode::invalid_argument,
                "--out saves masks or boxes, but " + arguments.model +
                    " gives neither; --output FILE.npy saves its values");
  }
  if (model.is_imported() && output_shape(model)[0] == 1) model.set_class_count(2);
  std::vector<std::string> classes = model.set_task("segment").class_names();
  while (std::ssize(classes) < output_shape(model)[0])
    classes.push_back(std::to_string(classes.size()));
  predict_each(arguments, model, images, {mask_ending, overlay_ending},
               [&](const Prediction& prediction, const std::string& stem, PredictedRow& row) {
                 row.mask = stem + mask_ending;
                 save_mask(row.mask, prediction.mask, classes);
                 save_overlay(stem + overlay_ending, row.file, prediction.mask, classes);
               });
  if (arguments.json) return;
  fmt::print("saved {} in {}\n",
             counted(std::ssize(images), "mask with its overlay", "masks with their overlays"),
             printable(arguments.out));
}

void predict_boxes(const Arguments& arguments, const Model& model,
                   const std::vector<fs::path>& images) {
  const Predictions predictions =
      predict_each(arguments, model, images, {boxes_ending},
                   [](const Prediction& prediction, const std::string& stem, PredictedRow& row) {
                     row.boxes = prediction.boxes;
                     if (!stem.empty()) save_boxes(stem + boxes_ending, row.file, prediction.boxes);
                   });
  if (arguments.json) return;
  for (const PredictedRow& row : predictions.rows) {
    const std::vector<Box> boxes = row.boxes.value_or(std::vector<Box>());
    fmt::print("{}: {}\n", printable(row.file), counted(std::ssize(boxes), "object", "objects"));
    for (const Box& box : boxes) {
      fmt::print("  {} ({:.1f}%) from {:.0f}, {:.0f} to {:.0f}, {:.0f}\n", printable(box.name),
                 100 * box.score, box.x0, box.y0, box.x1, box.y1);
    }
  }
  if (arguments.out.empty()) return;
  fmt::print("saved {} in {}\n", counted(std::ssize(images), "picture", "pictures"),
             printable(arguments.out));
}

}  // namespace convolt::cli
