#include <fmt/format.h>

#include <ranges>

#include "c/calls.hpp"
#include "convolt/evaluation.hpp"
#include "convolt/onnx.hpp"
#include "convolt/predictor.hpp"
#include "convolt/training.hpp"
#include "core/fail.hpp"
#include "session/step/answers.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

convolt_operand_info describe_parameter(const ParameterInfo& info, const void* owner) {
  return {keep_text(owner, info.name), info.trainable ? CONVOLT_PARAMETER : CONVOLT_STATISTIC,
          to_c({info.shape})};
}

PredictorOptions options_of(const convolt_predictor_options* c) {
  PredictorOptions options;
  if (c == nullptr) return options;
  if (c->concurrency != 0) options.concurrency = c->concurrency;
  if (c->max_batch != 0) options.max_batch = c->max_batch;
  if (c->max_programs != 0) options.max_programs = c->max_programs;
  options.tuning = tuning_of(c->tuning);
  return options;
}

TrainingOptions options_of(const convolt_train_options& c) {
  TrainingOptions options;
  options.folder = or_empty(c.folder);
  options.resume = c.resume != 0;
  if (c.max_steps != 0) options.max_steps = c.max_steps;
  options.patience = c.patience;
  return options;
}

double value_named(const std::string& name, const Evaluation& evaluation) {
  std::map<std::string, double> all = evaluation.metrics;
  all["loss"] = evaluation.loss;
  if (all.contains(name)) return all[name];
  fail(ErrorCode::invalid_argument, "the task has no metric '{}'; it has {}", name,
       fmt::join(std::views::keys(all), ", "));
}

}  // namespace

convolt_status convolt_network_create(convolt_model* model, convolt_device* device, int tuning,
                                      convolt_network** network) {
  return guarded(__func__, [&] {
    GIVE(network, Network(*OBJECT(model), *OBJECT(device), {.tuning = tuning_of(tuning)}));
  });
}

convolt_status convolt_network_load(const char* folder, convolt_device* device, int tuning,
                                    convolt_network** network) {
  return guarded(__func__, [&] {
    GIVE(network, Network::load(GIVEN(folder), *OBJECT(device), {.tuning = tuning_of(tuning)}));
  });
}

convolt_status convolt_train(convolt_model* model, convolt_device* device, const char* data,
                             const convolt_train_options* options, double* test_loss,
                             double* test_accuracy, convolt_network** network) {
  return guarded(__func__, [&] {
    give(network, "network", [&] {
      const Model own = *OBJECT(model);
      const Device place = *OBJECT(device);
      double& loss = *GIVEN(test_loss);
      double& accuracy = *GIVEN(test_accuracy);
      const convolt_train_options given = options != nullptr ? *options : convolt_train_options{};
      const NetworkOptions compiling{.tuning = tuning_of(given.tuning)};
      const TrainingOptions run = options_of(given);
      if (!run.folder.empty()) check_run_folder(run.folder, run.resume);
      const Dataset examples =
          Dataset::load(GIVEN(data), data_options(own, {.resume = run.resume ? run.folder : ""}));
      Network trained(complete(own, examples), place, compiling);
      const Evaluation score = train(trained, examples, run).test;
      loss = score.loss;
      accuracy = score.accuracy;
      return trained;
    });
  });
}

convolt_status convolt_network_evaluate(convolt_network* network, const char* data,
                                        const char* metric, double* value) {
  return guarded(__func__, [&] {
    double& result = *GIVEN(value);
    const std::string name = GIVEN(metric);
    const auto scored = OBJECT(network);
    const Model& model = scored->model();
    const Dataset examples = Dataset::load(
        GIVEN(data), data_options(model, {.classes = model.class_names(), .test_only = true}));
    result = value_named(name, evaluate(*scored, examples.test));
  });
}

convolt_status convolt_network_model(convolt_network* network, convolt_model** model) {
  return guarded(__func__, [&] { GIVE(model, Model(OBJECT(network)->model())); });
}

convolt_status convolt_network_load_weights(convolt_network* network, const char* file) {
  return guarded(__func__, [&] { OBJECT(network)->load_weights(GIVEN(file)); });
}

convolt_status convolt_network_save_weights(convolt_network* network, const char* file) {
  return guarded(__func__, [&] { OBJECT(network)->save_weights(GIVEN(file)); });
}

convolt_status convolt_network_save(convolt_network* network, const char* folder) {
  return guarded(__func__, [&] { OBJECT(network)->save(GIVEN(folder)); });
}

convolt_status convolt_network_export_onnx(convolt_network* network, const char* file) {
  return guarded(__func__, [&] { export_onnx(*OBJECT(network), GIVEN(file)); });
}

convolt_status convolt_network_predict(convolt_network* network, convolt_tensor* inputs,
                                       const char* layer, convolt_tensor** outputs) {
  return guarded(__func__, [&] {
    GIVE(outputs, on_host(OBJECT(network)->predict(HOST(inputs), or_empty(layer))));
  });
}

convolt_status convolt_network_train_step(convolt_network* network, convolt_tensor* inputs,
                                          convolt_tensor* targets, float* loss) {
  return guarded(__func__, [&] {
    float& result = *GIVEN(loss);
    const HostView wanted(targets, "targets");
    const Examples answers = as_answers(wanted.values);
    result = answers.has_targets() ? OBJECT(network)->train_step(HOST(inputs), answers.targets)
                                   : OBJECT(network)->train_step(HOST(inputs), answers.labels);
  });
}

convolt_status convolt_network_forward(convolt_network* network, convolt_tensor* inputs,
                                       convolt_tensor** outputs) {
  return guarded(__func__, [&] { GIVE(outputs, on_host(OBJECT(network)->forward(HOST(inputs)))); });
}

convolt_status convolt_network_backward(convolt_network* network, convolt_tensor* targets,
                                        float* loss) {
  return guarded(__func__, [&] {
    float& result = *GIVEN(loss);
    const HostView wanted(targets, "targets");
    const Examples answers = as_answers(wanted.values);
    result = answers.has_targets() ? OBJECT(network)->backward(answers.targets)
                                   : OBJECT(network)->backward(answers.labels);
  });
}

convolt_status convolt_network_backward_from(convolt_network* network,
                                             convolt_tensor* output_gradient) {
  return guarded(__func__, [&] { OBJECT(network)->backward_from(HOST(output_gradient)); });
}

convolt_status convolt_network_update(convolt_network* network) {
  return guarded(__func__, [&] { OBJECT(network)->update(); });
}

convolt_status convolt_network_plan_training(convolt_network* network, int64_t epochs,
                                             int64_t steps_per_epoch) {
  return guarded(__func__, [&] { OBJECT(network)->plan_training(epochs, steps_per_epoch); });
}

convolt_status convolt_network_set_learning_rate(convolt_network* network, double rate) {
  return guarded(__func__, [&] { OBJECT(network)->set_learning_rate(rate); });
}

convolt_status convolt_network_status(convolt_network* network, int64_t* steps,
                                      int64_t* skipped_steps, double* loss_scale) {
  return guarded(__func__, [&] {
    const TrainingStatus status = OBJECT(network)->status();
    *GIVEN(steps) = status.steps;
    *GIVEN(skipped_steps) = status.skipped_steps;
    *GIVEN(loss_scale) = status.loss_scale;
  });
}

convolt_status convolt_network_parameters(convolt_network* network, convolt_operand_info* infos,
                                          int capacity, int* count) {
  return guarded(__func__, [&] {
    list(network, OBJECT(network)->parameters(), ARRAY(infos, capacity), count, describe_parameter);
  });
}

convolt_status convolt_network_get_parameter(convolt_network* network, const char* name,
                                             convolt_tensor** values) {
  return guarded(__func__, [&] { GIVE(values, on_host(OBJECT(network)->parameter(GIVEN(name)))); });
}

convolt_status convolt_network_set_parameter(convolt_network* network, const char* name,
                                             convolt_tensor* values) {
  return guarded(__func__, [&] { OBJECT(network)->set_parameter(GIVEN(name), HOST(values)); });
}

convolt_status convolt_network_get_gradient(convolt_network* network, const char* name,
                                            convolt_tensor** values) {
  return guarded(__func__, [&] { GIVE(values, on_host(OBJECT(network)->gradient(GIVEN(name)))); });
}

convolt_status convolt_network_set_gradient(convolt_network* network, const char* name,
                                            convolt_tensor* values) {
  return guarded(__func__, [&] { OBJECT(network)->set_gradient(GIVEN(name), HOST(values)); });
}

convolt_status convolt_network_input_gradient(convolt_network* network, convolt_tensor** values) {
  return guarded(__func__, [&] { GIVE(values, on_host(OBJECT(network)->input_gradient())); });
}

convolt_status convolt_predictor_load(const char* folder, convolt_device* device,
                                      const convolt_predictor_options* options,
                                      convolt_predictor** predictor) {
  return guarded(__func__, [&] {
    GIVE(predictor, Predictor::load(GIVEN(folder), *OBJECT(device), options_of(options)));
  });
}

convolt_status convolt_predictor_predict(convolt_predictor* predictor, convolt_tensor* inputs,
                                         const char* layer, convolt_tensor** outputs) {
  return guarded(__func__, [&] {
    GIVE(outputs, on_host(OBJECT(predictor)->predict(HOST(inputs), or_empty(layer))));
  });
}
