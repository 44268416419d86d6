#include "setup.hpp"

#include <fmt/core.h>

#include <cmath>

#include <charconv>
#include <sstream>

#include "convolt/error.hpp"
#include "convolt/run_files.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> all_assignments(const Arguments& arguments) {
  std::vector<std::string> all = arguments.assignments;
  all.insert(all.end(), arguments.short_forms.begin(), arguments.short_forms.end());
  return all;
}

/// From "cuda:0,cpu=3". A GPU without a number is the network's `own`.
std::vector<TableShard> table_shards(const Arguments& arguments, const Device& own) {
  std::vector<TableShard> shards;
  std::istringstream list(arguments.tables);
  for (std::string item; std::getline(list, item, ',');) {
    const std::size_t sign = item.find('=');
    const std::string name = item.substr(0, sign);
    shards.push_back({own.is_gpu() && (name == "cuda" || name == "auto") ? own : Device(name)});
    const char* end = item.data() + item.size();
    if (sign != std::string::npos &&
        std::from_chars(&item[sign + 1], end, shards.back().share).ptr != end) {
      throw Error(ErrorCode::invalid_argument,
                  "--tables has '" + item + "'; expected DEVICE or DEVICE=SHARE");
    }
  }
  return shards;
}

}  // namespace

Model load_model(const Arguments& arguments) {
  ProgressBar bar;
  const ProgressCallback on_download = bar.counter("downloading");
  Model model = arguments.model.empty() ? Model() : Model::load(arguments.model, on_download);
  if (!arguments.backbone.empty()) model.set_backbone(arguments.backbone, on_download);
  return model.set(all_assignments(arguments));
}

Model completed(const Model& model, const Dataset& data, const Arguments& arguments) {
  Model adapted = for_task_of(model, data);
  if (adapted.task() == model.task()) return complete(model, data);
  // What the user has set wins over what the task has changed.
  std::vector<std::string> again = all_assignments(arguments);
  const auto sets_crop = [](const std::string& assignment) {
    return assignment.starts_with("data") && assignment.find("crop") != std::string::npos;
  };
  if (adapted.crop().crop != model.crop().crop && std::ranges::any_of(again, sets_crop)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the data is for the task {0}, which drops a classifier's 'data.crop'; "
                            "leave that out, or add --task {0}",
                            adapted.task()));
  }
  std::erase_if(again,
                [](const std::string& assignment) { return !assignment.starts_with("train"); });
  return complete(adapted.set(again), data);
}

Model following(Model model, const fs::path& file, WeightsUse use, const Arguments& arguments) {
  if (file.empty()) return model;
  std::vector<std::string> again = all_assignments(arguments);
  std::erase_if(again, [](const std::string& assignment) {
    return !assignment.starts_with("input") && !assignment.starts_with("classes") &&
           !assignment.starts_with("data") && !assignment.starts_with("task");
  });
  return model.follow_weights(file, use).set(again);
}

Model load_trained_model(const Arguments& arguments) {
  const fs::path file = weights_file(arguments);
  Model model = load_model(arguments);
  // A model without parameters needs none.
  if (std::error_code ignored; !arguments.weights.empty() || fs::exists(file, ignored)) {
    model = following(std::move(model), file, WeightsUse::inference, arguments);
  }
  if (arguments.classes.empty()) return model;
  const std::vector<std::string> names = load_class_names(arguments.classes);
  if (model.class_count() != 0 && model.class_count() != std::ssize(names)) {
    throw Error(ErrorCode::invalid_data,
                arguments.classes + " has " + counted(std::ssize(names), "name", "names") +
                    ", but the model has " + counted(model.class_count(), "class", "classes"));
  }
  try {
    return model.rename_classes(names);
  } catch (const Error& error) {
    throw Error(error.code(), arguments.classes + ": " + error.what());
  }
}

DataOptions reading_options(const Arguments& arguments, const Model& model, DataOptions options,
                            ProgressBar& bar) {
  options.memory_budget = arguments.memory;
  options.skip_unreadable = arguments.skip_unreadable;
  options.floats = arguments.floats;
  options.on_progress = bar.counter("reading");
  return data_options(model, std::move(options));
}

Dataset load_data(const Arguments& arguments, const Model& model, DataOptions options,
                  ProgressBar& bar) {
  Dataset data =
      Dataset::load(arguments.data, reading_options(arguments, model, std::move(options), bar));
  bar.clear();
  if (!bar.speaks()) return data;
  for (const std::string& note : data.notes) tell("note: " + printable_lines(note));
  return data;
}

void check_data(const Arguments& arguments, const Model& model, const Examples& examples) try {
  check_inputs(model, examples, arguments.floats);
} catch (const Error& error) {
  throw Error(error.code(), arguments.data + ": " + error.what());
}

Network make_network(const Arguments& arguments, Model model, const Device& device,
                     ProgressBar& bar, Tuning tuning) {
  const NetworkOptions options{.tuning = arguments.tuning.value_or(tuning),
                               .on_tuning = bar.counter("compiling"),
                               .tables = table_shards(arguments, device)};
  return Network(std::move(model), device, options);
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it misses that `options` frees its callback

fs::path weights_file(const Arguments& arguments) {
  std::error_code ignored;
  const bool is_run = fs::exists(fs::path(arguments.model) / run_file::model, ignored);
  if (arguments.weights.empty()) return is_run ? fs::path(arguments.model) / run_file::weights : "";
  if (arguments.weights == "best" && is_run) return fs::path(arguments.model) / run_file::best;
  fs::path source = arguments.weights;
  if (source == "best" && !fs::exists(source, ignored))
    throw Error(ErrorCode::invalid_argument, "--weights best needs a run folder as the model");
  if (!fs::is_directory(source, ignored)) return source;
  const bool is_published = !fs::exists(source / run_file::weights, ignored) &&
                            fs::exists(source / "model.safetensors", ignored);
  return source / (is_published ? "model.safetensors" : run_file::weights);
}

void load_trained_weights(const Arguments& arguments, Network& network, std::string_view layer) {
  const fs::path file = weights_file(arguments);
  if (file.empty()) return network.model().expect_weights(layer);
  if (!arguments.weights.empty() || !network.parameters().empty()) network.load_weights(file);
}

std::string describe(const Evaluation& score, std::string_view split) {
  if (score.examples == 0) return fmt::format("no {} examples", split);
  const std::vector<Score> scores = main_scores(score.metrics);
  std::string text = std::isnan(score.loss) && !scores.empty() ? "" : "loss " + as_loss(score.loss);
  for (const Score& main : scores)
    text += (text.empty() ? "" : ", ") + main.title() + " " + main.text();
  return fmt::format("{} {}", split, text);
}

std::string describe_overlap(std::optional<std::int64_t> overlap, std::int64_t examples) {
  if (overlap.value_or(0) == 0) return "";
  return fmt::format(" ({} of the {} test examples were also trained on)",
                     with_commas(overlap.value_or(0)), with_commas(examples));
}

void check_output(const fs::path& file, const char* extension,
                  const std::vector<std::string>& inputs) {
  const auto refuse = [&](const char* reason) {
    throw Error(ErrorCode::invalid_argument, "can't write " + file.string() + ": " + reason);
  };
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) refuse("it is a folder");
  if (file.has_parent_path() && !fs::is_directory(file.parent_path(), ignored)) {
    refuse("its folder doesn't exist");
  }
  if (file.extension() != extension && fs::is_regular_file(file, ignored)) {
    refuse("it exists, and its name shows it to be another kind of file");
  }
  for (const std::string& input : inputs) {
    if (fs::equivalent(file, input, ignored)) refuse("it is one of the inputs");
  }
}

std::int64_t batch_to_infer(const Arguments& arguments, const Model& model) {
  for (const std::string& assignment : all_assignments(arguments)) {
    if (assignment.starts_with("train.batch=")) return model.recipe().batch;
  }
  return inference_batch(model);
}

}  // namespace convolt::cli
