#include <fmt/core.h>

#include <cmath>
#include <utility>

#include <array>
#include <csignal>

#include "advice.hpp"
#include "commands.hpp"
#include "convolt/error.hpp"
#include "json.hpp"
#include "run_table.hpp"
#include "setup.hpp"
#include "signals.hpp"
#include "text.hpp"
#include "training_jobs.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

/// The folder named, or else a new runs/MODEL-N. What was made for that goes away again if nothing
/// was written to it.
class Destination {
 public:
  explicit Destination(const TrainingJob& job) : path_(job.folder) {
    if (!path_.empty()) return;
    const fs::path runs = "runs";
    if (std::error_code ignored; !fs::exists(runs, ignored)) made_.push_back(runs);
    path_ = make_run_folder(runs / job.name);
    made_.insert(made_.begin(), path_);
  }
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  ~Destination() {
    std::error_code ignored;
    for (const fs::path& folder : made_) fs::remove(folder, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  std::vector<fs::path> made_;  ///< The inner one first.
};

void note_names(const std::string& heading, const std::vector<std::string>& names) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) list += " " + names[i];
  if (names.size() > most) list += fmt::format(" and {} more", names.size() - most);
  if (!names.empty()) tell("note: " + heading + printable(list));
}

/// Whether the head of the weights in `file` tells other classes apart than the model's, though as
/// many. Classes that are only numbered could be any.
bool has_other_classes(const fs::path& file, const Model& model) {
  const std::vector<std::string> trained = Model().follow_weights(file).class_names();
  const std::vector<std::string>& names = model.class_names();
  const auto has_names = [](const std::vector<std::string>& classes) {
    for (std::size_t i = 0; i < classes.size(); ++i) {
      if (classes[i] != std::to_string(i)) return true;
    }
    return false;
  };
  return trained.size() == names.size() && trained != names && has_names(trained) &&
         has_names(names);
}

void note_untrained_layers(const Network& network) {
  const std::vector<std::string> layers = network.model().untrained_layers();
  for (const ParameterInfo& parameter : network.parameters()) {
    for (const std::string& layer : layers) {
      if (!parameter.frozen || parameter.name != layer + ".weight") continue;
      throw Error(
          ErrorCode::invalid_model,
          fmt::format(
              "'{0}' starts untrained, but is frozen; add the group {{match: {0}, frozen: false}}",
              printable(layer)));
    }
  }
  note_names("these layers start untrained:", layers);
}

void load_starting_weights(const TrainingJob& job, const Dataset& data, Network& network) {
  const Arguments& arguments = job.arguments;
  const fs::path file = weights_file(arguments);
  if (file.empty() && !network.model().has_weights()) return;
  const bool are_floats = data.train.inputs.dtype() == DType::f32;
  check_data(arguments, are_floats ? job.model : network.model(), data.train);
  if (file.empty()) return note_untrained_layers(network);
  const bool fresh_head = arguments.fresh_head || has_other_classes(file, network.model());
  if (fresh_head || arguments.partial_weights) {
    const WeightsMatch match = network.load_matching_weights(
        file, {.fresh_head = fresh_head, .partial = arguments.partial_weights});
    note_names("these layers start from random weights:", match.fresh_layers);
    note_names("the model doesn't use:", match.unused_tensors);
    return;
  }
  try {
    network.load_weights(file);
  } catch (const Error& error) {
    const std::string message = error.what();
    if (message.find("doesn't fit the model") == std::string::npos) throw;
    throw Error(error.code(),
                message + "\n--fresh-head starts a head that doesn't fit from random weights");
  }
}

std::string describe_answers(const Model& model, const Dataset& data) {
  constexpr std::size_t most = 6;
  const std::vector<std::string>& classes = data.classes;
  const int64_t count = std::ssize(classes);
  if (data.train.has_targets() && (classes.empty() || model.task().empty())) return "with targets";
  std::string text =
      model.task() == "regress"      ? "with " + counted(count, "number", "numbers")
      : model.task() == "multilabel" ? "with " + counted(count, "label", "labels")
      : model.task() == "detect"     ? "with boxes of " + counted(count, "class", "classes")
      : model.task() == "segment"    ? "with masks of " + counted(count, "class", "classes")
                                     : "in " + counted(count, "class", "classes");
  for (std::size_t i = 0; i < std::min(classes.size(), most); ++i) {
    text += (i == 0 ? ": " : ", ") + printable(classes[i]);
  }
  return classes.size() > most ? text + ", ..." : text;
}

/// A model that brings its weights also brings a recipe that no file of the user's shows.
std::string describe_recipe(const Recipe& recipe) {
  constexpr std::array optimizers{"sgd", "adamw", "muon"};
  constexpr std::array schedules{"constant", "linear", "cosine", "step"};
  std::string text =
      fmt::format("recipe: {} of {} at batch {}, learning rate {} ({}",
                  counted(recipe.epochs, "epoch", "epochs"),
                  optimizers.at(static_cast<std::size_t>(recipe.optimizer)), recipe.batch,
                  recipe.lr, schedules.at(static_cast<std::size_t>(recipe.schedule)));
  text += recipe.warmup > 0 ? fmt::format(", with {:.3g}% warm-up)", 100 * recipe.warmup) : ")";
  for (const ParameterGroup& group : recipe.groups) {
    const double rate = std::min(group.lr.value_or(recipe.lr), group.max_lr.value_or(INFINITY));
    if (rate != recipe.lr) text += fmt::format(", learning rate {} for some layers", rate);
  }
  if (recipe.label_smoothing > 0)
    text += fmt::format(", label smoothing {}", recipe.label_smoothing);
  if (recipe.augment.flip) text += ", flips";
  if (recipe.augment.shift > 0) text += fmt::format(", shifts of {} pixels", recipe.augment.shift);
  if (recipe.augment.resized_crop) text += ", random crops";
  if (recipe.augment.scale != ScaleRange()) text += ", zooms";
  if (recipe.augment.mosaic > 0) text += ", mosaics";
  if (recipe.augment.rotate > 0) text += ", rotations";
  if (recipe.augment.color != ColorJitter()) text += ", colour jitter";
  if (recipe.ema > 0) text += ", averaged weights";
  return text + "; the run's model.yaml has all of it";
}

void introduce(const Network& network, const Dataset& data) {
  const std::int64_t validation = data.validation.size();
  tell(fmt::format("{} training, {}{} test examples of {} {}", with_commas(data.train.size()),
                   validation > 0 ? with_commas(validation) + " validation, " : "",
                   with_commas(data.test.size()), to_string(network.model().input()),
                   describe_answers(network.model(), data)));
  if (network.model().has_weights()) tell(describe_recipe(network.model().recipe()));
  tell(fmt::format("{}: {}", network.device().name(), network.device().info().description));
}

/// The bar while an epoch runs, and a line that stays when it is done.
TrainingOptions reporting_to(ProgressBar& bar, int epochs, const Dataset& data) {
  const char* unit = data.train.inputs.dtype() == DType::f32 ? "examples" : "images";
  const char* split = held_out_split(data);
  const auto on_progress = [&bar, epochs, unit](const TrainingProgress& now) {
    bar.show(fmt::format("epoch {}/{}", now.epoch, epochs),
             static_cast<double>(now.step) / static_cast<double>(now.last_step),
             fmt::format("loss {}  {} {}/s  {} left", as_loss(now.loss),
                         with_commas(static_cast<std::int64_t>(now.examples_per_second)), unit,
                         as_duration(now.seconds_left)));
  };
  const auto on_epoch = [&bar, epochs, split](const EpochResult& epoch) {
    bar.clear();
    std::string details;
    if (epoch.held_out.examples > 0) details += describe(epoch.held_out, split) + "  ";
    if (epoch.status.skipped_steps > 0)
      details += with_commas(epoch.status.skipped_steps) + " skipped  ";
    tell(fmt::format("epoch {}/{}  loss {}  {}{}", epoch.epoch, epochs, as_loss(epoch.train_loss),
                     details, as_duration(epoch.seconds)));
  };
  const auto on_resume = [](std::int64_t step) {
    tell("resuming after step " + with_commas(step));
  };
  return {.on_resume = on_resume, .on_progress = on_progress, .on_epoch = on_epoch};
}

void note_slow_loading(const TrainingResult& result) {
  if (result.loading_share < 0.25 || result.seconds < 1) return;
  tell(fmt::format(
      "note: loading was the bottleneck: the steps waited for images {:.0f}% of the time. "
      "More cores, smaller image files or a faster disk would help",
      100 * result.loading_share));
}

void print_result(const TrainingResult& result, const Dataset& data) {
  const TrainingStatus& status = result.status;
  const std::string split = held_out_split(data);
  fmt::print("{} after {} in {}{}\n", describe(result.test, "test"),
             counted(status.steps, "step", "steps"), as_duration(result.seconds),
             describe_overlap(result.test_overlap, result.test.examples));
  if (result.ending == Ending::max_steps) {
    fmt::print("stopped before the recipe's end; --resume carries on\n");
  }
  if (result.ending == Ending::early_stopping) {
    fmt::print("stopped early on the {} score{}\n", split,
               split == "test" ? ", which is therefore a selected one" : "");
  }
  if (result.best && result.best->status.steps != status.steps) {
    fmt::print("best.safetensors is epoch {}: {} (selected on that score)\n", result.best->epoch,
               describe(result.best->held_out, split));
    const std::vector<Score> best = main_scores(result.best->held_out.metrics);
    const std::vector<Score> last = main_scores(result.epochs.back().held_out.metrics);
    if (!best.empty() && !last.empty() && best[0].value > last[0].value + 0.01)
      fmt::print("that is over a point better than the last epoch; add --weights best to use it\n");
  }
  if (status.skipped_steps > 0) {
    fmt::print("{} skipped for an overflow; the loss scale ended at {}\n",
               counted(status.skipped_steps, "step", "steps"), status.loss_scale);
  }
  fmt::print("saved in {}; open its report.html for curves and mistakes\n",
             printable(result.folder.string()));
}

/// Adds what all ranks have in common.
TrainingResult run_with(TrainingOptions options, const Arguments& arguments,
                        const Communicator& ranks, Network& network, const Dataset& data) {
  options.max_steps = arguments.steps;
  options.patience = arguments.patience;
  options.should_stop = [] { return stop_signal() != 0; };
  options.ranks = ranks;
  catch_stop_signals();
  return train(network, data, options);
}

TrainingResult run_job(const TrainingJob& job, const Dataset& data, const Device& device,
                       const Communicator& ranks, ProgressBar& bar) {
  const Arguments& arguments = job.arguments;
  Network network = make_network(arguments, completed(job.model, data, arguments), device, bar);
  if (!job.resumes) {
    if (arguments.resume)
      tell("there is no checkpoint in " + printable(job.folder.string()) +
           " yet, so the run starts from the beginning");
    load_starting_weights(job, data, network);
  }
  for (const std::string& line : advice_on(network)) tell("note: " + line);
  introduce(network, data);
  if (ranks.size() > 1) tell(fmt::format("{} ranks share each batch", ranks.size()));

  const Destination folder(job);
  TrainingOptions options = reporting_to(bar, job.model.recipe().epochs, data);
  options.folder = folder.path();
  options.resume = arguments.resume;
  options.checkpoint_seconds = arguments.checkpoint_seconds.value_or(options.checkpoint_seconds);
  TrainingResult result = run_with(options, arguments, ranks, network, data);
  bar.clear();
  note_slow_loading(result);
  if (result.folder != folder.path()) {
    tell(printable(fmt::format("note: {} was renamed or removed, so the run is in {}",
                               folder.path().string(), result.folder.string())));
  }
  return result;
}

[[noreturn]] void stop(const TrainingResult& run, const std::string& advice) {
  tell(fmt::format("stopped and saved after step {}; to carry on, {}",
                   with_commas(run.status.steps), printable(advice)));
  throw Stopped{stop_signal() != 0 ? stop_signal() : SIGTERM};  // Another rank may have got it.
}

void train_one(const TrainingJob& job, const Device& device, const Communicator& ranks) {
  ProgressBar bar;
  const Dataset data = load_data(job.arguments, job.model, job.reading(), bar);
  const TrainingResult run = run_job(job, data, device, ranks, bar);
  const bool interrupted = run.ending == Ending::interrupted;
  if (job.arguments.json) {
    json::print(run, data, for_task_of(job.model, data).task_name(), device);
  } else if (!interrupted) {
    print_result(run, data);
  }
  if (interrupted) stop(run, "repeat the command with --out " + run.folder.string() + " --resume");
}

/// One model's failure doesn't cost the others their turn.
void train_several(const std::vector<TrainingJob>& jobs, const Device& device) {
  ProgressBar bar;
  Dataset data;
  const TrainingJob* loaded_for = nullptr;
  std::vector<RunSummary> runs;
  std::vector<Error> failures;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Arguments& arguments = jobs[i].arguments;
    tell(fmt::format("model {}/{}: {}", i + 1, jobs.size(), printable(arguments.model)));
    try {
      if (loaded_for == nullptr || !jobs[i].shares_data_with(*loaded_for)) {
        if (std::exchange(loaded_for, nullptr) != nullptr) {
          tell("note: this model prepares the data differently, so it is read again");
        }
        data = {};
        data = load_data(arguments, jobs[i].model, jobs[i].reading(), bar);
        loaded_for = &jobs[i];
      }
      const TrainingResult run = run_job(jobs[i], data, device, {}, bar);
      runs.push_back(read_run(run.folder));
      if (stop_signal() == 0) continue;
      print_runs(runs, arguments.json);
      stop(run, arguments.out.empty() ? "train " + run.folder.string() +
                                            " with --resume, and then any models after it"
                                      : "repeat the command with --resume");
    } catch (const Error& error) {
      bar.clear();
      tell("failed: " + printable_lines(error.what()));
      failures.emplace_back(error.code(), arguments.model + " failed: " + error.what());
    }
  }
  if (!runs.empty()) print_runs(runs, jobs[0].arguments.json);
  if (!failures.empty()) throw Error(failures[0]);
}

/// The part of every rank but the first, which gives it its weights. It prints and writes nothing.
void train_as_worker(const Arguments& arguments, const Communicator& ranks) try {
  const TrainingJob job = worker_job(arguments);
  const Device device = ranks.device(arguments.device, arguments.cpu);
  ProgressBar bar(false);
  const Dataset data = load_data(arguments, job.model, job.reading(), bar);
  Network network = make_network(arguments, completed(job.model, data, arguments), device, bar);
  run_with({}, arguments, ranks, network, data);
} catch (const Error& error) {
  throw Error(error.code(), fmt::format("rank {}: {}", ranks.rank(), error.what()));
}

}  // namespace

void run_train(const Arguments& arguments) {
  const Communicator ranks =
      Communicator::world(arguments.rank_timeout.value_or(Communicator::default_timeout));
  if (ranks.size() > 1 && arguments.models.size() > 1) {
    throw Error(ErrorCode::invalid_argument, "several ranks train one model at a time");
  }
  if (ranks.rank() > 0) return train_as_worker(arguments, ranks);
  const std::vector<TrainingJob> jobs = plan_jobs(arguments);
  const Device device = ranks.device(arguments.device, arguments.cpu);
  if (jobs.size() == 1) return train_one(jobs[0], device, ranks);
  train_several(jobs, device);
}

}  // namespace convolt::cli
