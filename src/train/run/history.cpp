#include "train/run/history.hpp"

#include <cmath>

#include "formats/bytes.hpp"
#include "objective/metrics.hpp"
#include "session/weights/snapshot.hpp"

namespace convolt {
namespace {

template <class Visit>
void for_each_field(const std::string& path, const History& history, Evaluation& score,
                    const Visit& visit) {
  visit(path + "loss", score.loss);
  visit(path + "examples", score.examples);
  for (const std::string& name : history.metric_names) {
    double value = metric_of(score, name);
    visit(path + name, value);
    if (!std::isnan(value)) score.metrics[name] = value;
  }
  score = make_evaluation(score.loss, score.examples, score.metrics);
}

/// A name comes once for each epoch, so each makes a column. Counts fit a double exactly.
template <class Visit>
void for_each_field(History& history, const Visit& visit) {
  visit("history/loss_sum", history.loss.sum);
  visit("history/loss_examples", history.loss.examples);
  visit("history/seconds", history.seconds);
  visit("history/open_epoch", history.open_epoch);
  visit("history/opened_at", history.opened_at);
  visit("history/first_loss", history.first_loss);
  visit("history/patience", history.patience);
  if (history.test) for_each_field("history/test/", history, *history.test, visit);
  for (EpochResult& epoch : history.epochs) {
    visit("history/epochs/epoch", epoch.epoch);
    visit("history/epochs/steps", epoch.status.steps);
    visit("history/epochs/skipped_steps", epoch.status.skipped_steps);
    visit("history/epochs/loss_scale", epoch.status.loss_scale);
    visit("history/epochs/train_loss", epoch.train_loss);
    visit("history/epochs/seconds", epoch.seconds);
    for_each_field("history/epochs/held_out_", history, epoch.held_out, visit);
  }
}

const std::string class_metrics_prefix = "history/test/class/";

std::string cell(double value) { return std::isnan(value) ? "" : fmt::format("{:.7g}", value); }

}  // namespace

void History::add(const EpochResult& epoch) {
  epochs.push_back(epoch);
  epochs.back().held_out.class_metrics.clear();
  rank(epochs.size() - 1);
}

/// A metric of NaN is neither higher nor lower, which leaves it to the loss.
bool History::is_beaten_by(const Evaluation& score) const {
  if (score.examples == 0) return false;
  if (!best_) return true;
  const Evaluation& own = epochs[*best_].held_out;
  const double first = metric_of(score, metric_names[0]);
  const double second = metric_of(own, metric_names[0]);
  return first > second || (!(first < second) && score.loss < own.loss);
}

void History::rank(std::size_t epoch) {
  if (is_beaten_by(epochs[epoch].held_out)) best_ = epoch;
}

const EpochResult* History::best() const { return best_ ? &epochs[*best_] : nullptr; }

std::string History::to_csv(std::string_view held_out) const {
  std::string text =
      fmt::format("epoch,steps,train_loss,{0}_loss,{0}_{1},skipped_steps,loss_scale\n", held_out,
                  metric_names[0]);
  for (const EpochResult& epoch : epochs) {
    text += fmt::format("{},{},{},{},{},{},{}\n", epoch.epoch, epoch.status.steps,
                        cell(epoch.train_loss), cell(epoch.held_out.loss),
                        cell(metric_of(epoch.held_out, metric_names[0])),
                        epoch.status.skipped_steps, epoch.status.loss_scale);
  }
  return text;
}

void History::add_to(TensorArchive& checkpoint) const {
  std::map<std::string, std::vector<double>> columns;
  History copy = *this;
  for_each_field(copy,
                 [&](const std::string& name, double value) { columns[name].push_back(value); });
  const Evaluation tested = test.value_or(Evaluation());
  for (const auto& [name, values] : tested.class_metrics)
    columns[class_metrics_prefix + name] = values;
  for (const auto& [name, values] : columns) {
    checkpoint.tensors[name] = Tensor::from(values, {std::ssize(values)});
  }
}

History History::from(const TensorArchive& checkpoint, std::vector<std::string> metric_names) {
  History history(std::move(metric_names));
  if (checkpoint.tensors.contains("history/test/loss")) history.test.emplace();
  if (const auto epochs = checkpoint.tensors.find("history/epochs/epoch");
      epochs != checkpoint.tensors.end()) {
    history.epochs.resize(epochs->second.size());
  }
  std::map<std::string, std::size_t> taken;
  for_each_field(history, [&]<class Field>(const std::string& name, Field& field) {
    const bool is_further_metric =
        std::any_of(history.metric_names.begin() + 1, history.metric_names.end(),
                    [&](const std::string& metric) { return name.ends_with(metric); });
    if (is_further_metric && !checkpoint.tensors.contains(name)) return;
    const std::span<const double> column = tensor_in(checkpoint, name).values<double>();
    const std::size_t row = taken[name]++;
    if (row >= column.size()) reject("the checkpoint has too few values in '{}'", name);
    field = static_cast<Field>(column[row]);
  });
  for (const auto& [name, values] : checkpoint.tensors) {
    if (!history.test || !name.starts_with(class_metrics_prefix)) continue;
    const std::span<const double> column = values.values<double>();
    history.test->class_metrics[name.substr(class_metrics_prefix.size())] = {column.begin(),
                                                                             column.end()};
  }
  for (std::size_t i = 0; i < history.epochs.size(); ++i) history.rank(i);
  return history;
}

}  // namespace convolt
