/* From C: one operator on arrays of our own, then a network that learns exclusive or. */

#include <convolt/convolt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(convolt_status status) {
  if (status == CONVOLT_OK) return;
  fprintf(stderr, "%s\n", convolt_error_message());
  exit(1);
}

static void pool(convolt_device* device) {
  const float values[] = {1, 5, 2, 8, 3, 4};
  float maxima[3];
  convolt_spec spec = {CONVOLT_F32, CONVOLT_CHANNELS_FIRST, 3, {1, 1, 6}};
  convolt_operand operands[] = {{"x", NULL}, {"y", NULL}};
  convolt_stream* stream;
  convolt_operator* op;

  check(convolt_stream_create(device, &stream));
  check(convolt_operator_create(stream, "max_pool: {kernel: 2}", &spec, 1, NULL, &op));
  for (int i = 0; i < 2; ++i) {
    check(convolt_operator_spec(op, operands[i].name, &spec));
    check(convolt_tensor_create(stream, &spec, &operands[i].tensor));
  }
  check(convolt_tensor_write(operands[0].tensor, stream, values, sizeof values));
  check(convolt_operator_forward(op, operands, 2, 1, 0));
  check(convolt_tensor_read(operands[1].tensor, stream, maxima, sizeof maxima));
  printf("maxima: %g %g %g\n", maxima[0], maxima[1], maxima[2]);

  for (int i = 0; i < 2; ++i) convolt_destroy(operands[i].tensor);
  convolt_destroy(op);
  convolt_destroy(stream);
}

static void learn(convolt_device* device) {
  float pairs[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  int32_t answers[4] = {0, 1, 1, 0};
  convolt_spec spec;
  convolt_model* model;
  convolt_network* network;
  convolt_tensor *inputs, *labels, *outputs;
  float loss;
  void* data;

  check(
      convolt_model_parse("input: [2]\n"
                          "layers: [linear: {features: 16}, tanh, linear: {features: 2}]\n"
                          "train: {lr: 0.2, momentum: 0.9, precision: f32}",
                          &model));
  check(convolt_network_create(model, device, CONVOLT_TUNING_OFF, &network));
  check(convolt_tensor_view(NULL, pairs, &(convolt_spec){CONVOLT_F32, 0, 2, {4, 2}}, &inputs));
  check(convolt_tensor_view(NULL, answers, &(convolt_spec){CONVOLT_I32, 0, 1, {4}}, &labels));
  for (int step = 0; step < 200; ++step) {
    check(convolt_network_train_step(network, inputs, labels, &loss));
  }

  check(convolt_network_predict(network, inputs, NULL, &outputs));
  check(convolt_tensor_describe(outputs, &spec, &data));
  const float* scores = data;
  printf("exclusive or:");
  for (int64_t i = 0; i < spec.shape[0]; ++i) printf(" %d", scores[2 * i + 1] > scores[2 * i]);
  printf("\n");

  void* handles[] = {outputs, labels, inputs, network, model};
  for (int i = 0; i < 5; ++i) convolt_destroy(handles[i]);
}

int main(void) {
  convolt_device* device;
  check(convolt_device_open("auto", 0, &device));
  pool(device);
  learn(device);
  convolt_destroy(device);
  return 0;
}
