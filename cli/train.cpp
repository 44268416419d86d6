#include <fmt/core.h>

#include "commands.hpp"
#include "convolt/error.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "signals.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

/// --out; or MODEL, to resume a run folder without one. Otherwise empty.
fs::path named_folder(const Arguments& arguments) {
  if (!arguments.out.empty() || !arguments.resume) return arguments.out;
  if (fs::is_directory(arguments.model)) return arguments.model;
  throw Error(ErrorCode::invalid_argument, "--resume needs the run's folder; add --out DIR");
}

/// The folder named, or else a new runs/MODEL-N, which goes away again if nothing was written to
/// it.
class Destination {
 public:
  Destination(const fs::path& named, const fs::path& model)
      : is_ours_(named.empty()),
        path_(is_ours_ ? make_run_folder("runs" / name_of(model)) : named) {}
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  ~Destination() {
    std::error_code ignored;
    if (is_ours_) fs::remove(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  static fs::path name_of(const fs::path& model) {
    if (fs::is_directory(model)) return fs::canonical(model).filename();
    return model.stem();
  }

  bool is_ours_;
  fs::path path_;
};

void load_starting_weights(const Arguments& arguments, Network& network) {
  const fs::path file = weights_file(arguments);
  if (file.empty()) return;
  if (arguments.fresh_head) {
    std::string names;
    for (const std::string& layer : network.load_matching_weights(file)) names += " " + layer;
    if (!names.empty()) tell("note: these layers start afresh:" + printable(names));
    return;
  }
  try {
    network.load_weights(file);
  } catch (const Error& error) {
    const std::string message = error.what();
    if (message.find("doesn't fit the model") == std::string::npos) throw;
    throw Error(error.code(), message + "\n--fresh-head starts the layers that don't fit afresh");
  }
}

void introduce(const Network& network, const Dataset& data) {
  const std::int64_t validation = data.validation.size();
  tell(fmt::format("{} training, {}{} test examples of {} {}", with_commas(data.train.size()),
                   validation > 0 ? with_commas(validation) + " validation, " : "",
                   with_commas(data.test.size()), to_string(network.model().input()),
                   data.train.has_targets()
                       ? "with targets"
                       : "in " + counted(std::ssize(data.classes), "class", "classes")));
  tell(fmt::format("{}: {}", network.device().name(), network.device().info().description));
}

/// The bar while an epoch runs, and a line that stays when it is done.
TrainingOptions reporting_to(ProgressBar& bar, int epochs, const Dataset& data) {
  const char* unit = data.train.inputs.dtype() == DType::u8 ? "images" : "examples";
  const char* split = held_out_split(data);
  const auto on_progress = [&bar, epochs, unit](const TrainingProgress& now) {
    bar.show(fmt::format("epoch {}/{}", now.epoch, epochs),
             static_cast<double>(now.step) / static_cast<double>(now.last_step),
             fmt::format("loss {:.4f}  {} {}/s  {} left", now.loss,
                         with_commas(static_cast<std::int64_t>(now.examples_per_second)), unit,
                         as_duration(now.seconds_left)));
  };
  const auto on_epoch = [&bar, epochs, split](const EpochResult& epoch) {
    bar.clear();
    std::string details;
    if (epoch.held_out.examples > 0) details += describe(epoch.held_out, split) + "  ";
    if (epoch.status.skipped_steps > 0)
      details += with_commas(epoch.status.skipped_steps) + " skipped  ";
    tell(fmt::format("epoch {}/{}  loss {:.4f}  {}{}", epoch.epoch, epochs, epoch.train_loss,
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

void print(const TrainingResult& result, const Dataset& data, const fs::path& folder) {
  const TrainingStatus& status = result.status;
  const std::string split = held_out_split(data);
  fmt::print("{} after {} in {}\n", describe(result.test, "test"),
             counted(status.steps, "step", "steps"), as_duration(result.seconds));
  if (result.ending == Ending::early_stopping) {
    fmt::print("stopped early on the {} score{}\n", split,
               split == "test" ? ", which is therefore a selected one" : "");
  }
  if (result.best && result.best->status.steps != status.steps) {
    fmt::print("best.safetensors is epoch {}: {} (selected on that score)\n", result.best->epoch,
               describe(result.best->held_out, split));
  }
  if (status.skipped_steps > 0) {
    fmt::print("{} skipped for an overflow; the loss scale ended at {}\n",
               counted(status.skipped_steps, "step", "steps"), status.loss_scale);
  }
  fmt::print("saved in {}\n", printable(folder.string()));
}

}  // namespace

void run_train(const Arguments& arguments) {
  // Whatever can be refused without the data is refused before the data is read.
  const Model model = load_model(arguments);
  const bool classifies = model.recipe().loss == Loss::cross_entropy;
  if (classifies && !model.input().empty() && model.class_count() > 0) check_classifier(model);
  const fs::path named = named_folder(arguments);
  if (!named.empty()) check_run_folder(named, arguments.resume);
  if (arguments.fresh_head && weights_file(arguments).empty()) {
    throw Error(ErrorCode::invalid_argument,
                "--fresh-head needs weights for the other layers; add --weights FILE");
  }
  const Device device(arguments.device);

  ProgressBar bar;
  const Dataset data = load_data(arguments, model, {}, bar);
  Network network = make_network(arguments, complete(model, data), device, bar);
  if (!arguments.resume || !has_checkpoint(named)) load_starting_weights(arguments, network);
  introduce(network, data);

  const Destination folder(named, arguments.model);
  TrainingOptions options = reporting_to(bar, model.recipe().epochs, data);
  options.folder = folder.path();
  options.resume = arguments.resume;
  options.max_steps = arguments.steps;
  options.patience = arguments.patience;
  options.checkpoint_seconds = arguments.checkpoint_seconds.value_or(options.checkpoint_seconds);
  options.should_stop = [] { return stop_signal() != 0; };
  catch_stop_signals();
  const TrainingResult result = train(network, data, options);
  bar.clear();
  note_slow_loading(result);

  const bool interrupted = result.ending == Ending::interrupted;
  if (arguments.json) {
    json::print(result, data, device, folder.path());
  } else if (!interrupted) {
    print(result, data, folder.path());
  }
  if (!interrupted) return;
  tell(fmt::format(
      "stopped and saved after step {}; to carry on, repeat the command with --out {} --resume",
      with_commas(result.status.steps), printable(folder.path().string())));
  throw Stopped{stop_signal()};
}

}  // namespace convolt::cli
