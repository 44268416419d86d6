#pragma once

#include "arguments.hpp"
#include "convolt/dataset.hpp"
#include "convolt/evaluation.hpp"
#include "convolt/network.hpp"
#include "convolt/training.hpp"
#include "progress_bar.hpp"

/// From the options that the commands share to the library's objects.
namespace convolt::cli {

/// MODEL, changed by --set and its short forms.
Model load_model(const Arguments& arguments);

/// What `complete` makes of such a model.
Model completed(const Model& model, const Dataset& data, const Arguments& arguments);

/// `model` as it follows the weights in `file`, unless that is empty. What --set says of the input,
/// the classes and the preprocessing still wins.
Model following(Model model, const std::filesystem::path& file, WeightsUse use,
                const Arguments& arguments);

/// MODEL as its weights were trained, with the names of --classes.
Model load_trained_model(const Arguments& arguments);

/// `options` with all that the model and the arguments say about reading data.
DataOptions reading_options(const Arguments& arguments, const Model& model, DataOptions options,
                            ProgressBar& bar);

/// Reads --data with those, and tells the user of anything that was skipped.
Dataset load_data(const Arguments& arguments, const Model& model, DataOptions options,
                  ProgressBar& bar);

/// `check_inputs`, with the name of --data in its errors.
void check_data(const Arguments& arguments, const Model& model, const Examples& examples);

/// The name of the split that is scored after each epoch.
inline const char* held_out_split(const Dataset& data) {
  return data.validation.size() > 0 ? "validation" : "test";
}

/// With fresh weights. `tuning` holds unless --tune is given. `bar` must outlive the network.
Network make_network(const Arguments& arguments, Model model, const Device& device,
                     ProgressBar& bar, Tuning tuning = Tuning::quick);

/// No recipe trains such a network.
inline bool has_several_ports(const Network& network) {
  return network.inputs().size() > 1 || network.outputs().size() > 1;
}

/// --weights, in which `best` stands for a run's best epoch; or else those of MODEL if that is a
/// run folder. Empty if there are none.
std::filesystem::path weights_file(const Arguments& arguments);

/// Loads the weights that scoring and predicting can't do without, unless the model has brought
/// them: all, or those that lead to `layer`.
void load_trained_weights(const Arguments& arguments, Network& network,
                          std::string_view layer = {});

/// "test loss 0.3125, accuracy 90.00%"
std::string describe(const Evaluation& score, std::string_view split);

/// What to add to a score if some of its examples were trained on.
std::string describe_overlap(std::optional<std::int64_t> overlap, std::int64_t examples);

/// Refuses a file that can't be written, is one of `inputs`, or exists without this extension,
/// before any work goes into it.
void check_output(const std::filesystem::path& file, const char* extension,
                  const std::vector<std::string>& inputs = {});

/// The batch size for scoring and predicting: --batch, or else one that suits the model.
std::int64_t batch_to_infer(const Arguments& arguments, const Model& model);

}  // namespace convolt::cli
