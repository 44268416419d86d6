#include <fmt/core.h>

#include "commands.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

/// --out, or else a new runs/MODEL-N, which goes away again if nothing was written to it.
class Destination {
 public:
  explicit Destination(const Arguments& arguments)
      : is_ours_(arguments.out.empty()),
        path_(is_ours_ ? make_run_folder("runs" / name_of(arguments.model))
                       : fs::path(arguments.out)) {}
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

void introduce(const Network& network, const Dataset& data) {
  const std::int64_t validation = data.validation.size();
  tell(fmt::format("{} training, {}{} test examples of {} in {}", with_commas(data.train.size()),
                   validation > 0 ? with_commas(validation) + " validation, " : "",
                   with_commas(data.test.size()), to_string(network.model().input()),
                   counted(std::ssize(data.classes), "class", "classes")));
  tell(fmt::format("{}: {}", network.device().name(), network.device().info().description));
}

std::string describe(const Evaluation& score, std::string_view split) {
  if (score.examples == 0) return fmt::format("no {} examples", split);
  return fmt::format("{} loss {:.4f}, accuracy {:.2f}%", split, score.loss, 100 * score.accuracy);
}

/// The bar while an epoch runs, and a line that stays when it is done.
TrainingOptions reporting_to(ProgressBar& bar, int epochs, const Dataset& data) {
  const char* unit = data.train.inputs.dtype() == DType::u8 ? "images" : "examples";
  const char* split = data.validation.size() > 0 ? "validation" : "test";
  const auto on_progress = [&bar, epochs, unit](const TrainingProgress& now) {
    bar.show(fmt::format("epoch {}/{}", now.epoch, epochs),
             static_cast<double>(now.step) / static_cast<double>(now.last_step),
             fmt::format("loss {:.4f}  {} {}/s  {} left", now.loss,
                         with_commas(static_cast<std::int64_t>(now.examples_per_second)), unit,
                         as_duration(now.seconds_left)));
  };
  const auto on_epoch = [&bar, epochs, split](const EpochResult& epoch) {
    bar.clear();
    tell(fmt::format("epoch {}/{}  loss {:.4f}  {}  {}", epoch.epoch, epochs, epoch.train_loss,
                     describe(epoch.held_out, split), as_duration(epoch.seconds)));
  };
  return {.on_progress = on_progress, .on_epoch = on_epoch};
}

void print(const TrainingResult& result, const fs::path& folder) {
  const TrainingStatus& status = result.status;
  fmt::print("{} after {} in {}\n", describe(result.test, "test"),
             counted(status.steps, "step", "steps"), as_duration(result.seconds));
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
  if (!model.input().empty() && model.class_count() > 0) check_classifier(model);
  if (!arguments.out.empty()) check_run_folder(arguments.out);
  const Device device(arguments.device, arguments.cpu);

  ProgressBar bar;
  const Dataset data = load_data(arguments, model, {}, bar);
  Network network = make_network(arguments, complete(model, data), device, bar);
  if (const fs::path weights = weights_file(arguments); !weights.empty()) {
    network.load_weights(weights);
  }
  introduce(network, data);

  const Destination folder(arguments);
  TrainingOptions options = reporting_to(bar, model.recipe().epochs, data);
  options.folder = folder.path();
  options.max_steps = arguments.steps;
  const TrainingResult result = train(network, data, options);
  bar.clear();
  if (arguments.json) return json::print(result, data, device, folder.path());
  print(result, folder.path());
}

}  // namespace convolt::cli
