#include <fmt/core.h>

#include "commands.hpp"
#include "convolt/error.hpp"
#include "convolt/files.hpp"
#include "json.hpp"
#include "predict_files.hpp"
#include "predict_inputs.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

/// With the best classes, or with the values themselves where those stand for no classes.
void fill_in(std::vector<PredictedRow>& rows, const Model& model, const Tensor& outputs,
             const PredictionOptions& options) {
  std::vector<Prediction> results = interpret(model, outputs, options);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span<const float> values = results[i].values.values();
    rows[i].has_guesses = !results[i].guesses.empty() || model.task() == "multilabel";
    if (!rows[i].has_guesses) rows[i].values.assign(values.begin(), values.end());
    rows[i].guesses = std::move(results[i].guesses);
  }
}

/// `names` are those of the values, if they have any.
void print(const Predictions& predictions, const std::vector<std::string>& names) {
  for (const PredictedRow& prediction : predictions.rows) {
    std::string line = prediction.file;
    if (prediction.row) line += fmt::format("[{}]", *prediction.row);
    const char* separator = ": ";
    for (const Guess& guess : prediction.guesses) {
      line += fmt::format("{}{} ({:.1f}%)", separator, guess.name, 100 * guess.probability);
      separator = ", ";
    }
    if (prediction.has_guesses && prediction.guesses.empty()) line += ": no label";
    for (std::size_t i = 0; const float value : prediction.values) {
      line += fmt::format("{}{}{:.6g}", separator, i < names.size() ? names[i] + " " : "", value);
      separator = ", ";
      ++i;
    }
    fmt::print("{}\n", printable(line));
  }
}

}  // namespace

void run_predict(const Arguments& arguments) {
  const bool saves = !arguments.output.empty();
  if (saves) check_output(arguments.output, ".npy", arguments.inputs);
  if (const auto ending = std::filesystem::path(arguments.output).extension();
      !ending.empty() && ending != ".npy") {
    throw Error(ErrorCode::invalid_argument,
                "--output writes NumPy's format, so it needs FILE.npy; --json prints text");
  }
  Model model = load_trained_model(arguments);
  if (arguments.threshold && model.task() != "detect" && model.task() != "multilabel")
    tell("note: --threshold has an effect only on boxes and on several labels");
  if (arguments.top && !model.task().empty() && model.task() != "classify")
    tell("note: --top has an effect only on a classifier");
  PredictInputs inputs(arguments.inputs, arguments.floats);
  if (arguments.skip_unreadable) inputs.drop_unreadable();
  if (model.input().empty()) model.set_input(inputs.common_shape());
  if (model.task() == "detect" && !saves) return predict_boxes(arguments, model, inputs.paths());
  if (!arguments.out.empty()) return predict_masks(arguments, model, inputs.paths());
  const std::string layer = arguments.embed ? embedding_layer(model) : arguments.layer;
  const bool prints = layer.empty() && is_classifier(model);
  if (!prints && !saves) {
    throw Error(ErrorCode::invalid_argument,
                arguments.model +
                    " gives a map for each image; add --out DIR to save masks, or --output "
                    "FILE.npy for its values");
  }

  ProgressBar bar;
  const ProgressCallback on_progress = bar.counter("predicting");
  Network network =
      make_network(arguments, model, Device(arguments.device, arguments.cpu), bar, Tuning::off);
  load_trained_weights(arguments, network, layer);

  Predictions predictions;
  std::vector<float> values;
  const std::int64_t batch_size = batch_to_infer(arguments, model);
  while (inputs.files_done() < inputs.files()) {
    PredictInputs::Batch batch = inputs.next(model, batch_size);
    const Tensor outputs = network.predict(batch.inputs, layer);
    if (saves) values.insert(values.end(), outputs.values().begin(), outputs.values().end());
    if (prints)
      fill_in(batch.rows, model, outputs, {arguments.top.value_or(3), arguments.threshold});
    predictions.rows.insert(predictions.rows.end(), batch.rows.begin(), batch.rows.end());
    predictions.shape = outputs.shape();
    on_progress(inputs.files_done(), inputs.files());
  }
  predictions.shape[0] = std::ssize(predictions.rows);
  if (arguments.embed)
    predictions.shape = {predictions.shape[0], std::ssize(values) / predictions.shape[0]};

  if (saves) {
    save_npy(arguments.output, Tensor::view(values.data(), predictions.shape));
    tell(fmt::format("saved {} values in {}", to_string(predictions.shape),
                     printable(arguments.output)));
  }
  if (arguments.json) return json::print(predictions, network);
  if (prints)
    print(predictions,
          model.task() == "regress" ? model.class_names() : std::vector<std::string>());
}

}  // namespace convolt::cli
