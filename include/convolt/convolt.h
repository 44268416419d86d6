/* Convolt's C interface. docs/reference/c-interface.md is the guide to it, and the C++ header that
 * each section names has the full contracts.
 *
 * A function returns CONVOLT_OK or the kind of its failure, and gives its results through its last
 * arguments. A pointer may be null only where this header says so. A handle that is null, of
 * another kind or destroyed is an error like any other. A `tuning` of 0, or null options, mean no
 * tuning, where C++ defaults to a quick one. No function, structure or constant here changes in
 * later releases.
 */
#ifndef CONVOLT_CONVOLT_H
#define CONVOLT_CONVOLT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Errors and handles: error.hpp */

typedef int convolt_status;
enum {
  CONVOLT_OK,
  CONVOLT_INVALID_ARGUMENT,
  CONVOLT_INVALID_MODEL,
  CONVOLT_INVALID_DATA,
  CONVOLT_UNAVAILABLE,
  CONVOLT_UNSUPPORTED,
  CONVOLT_OUT_OF_MEMORY,
  CONVOLT_IO_ERROR,
  CONVOLT_DEVICE_ERROR,
  CONVOLT_DIVERGED,
  CONVOLT_INTERNAL_ERROR
};

typedef struct convolt_device convolt_device;
typedef struct convolt_stream convolt_stream;
typedef struct convolt_tensor convolt_tensor;
typedef struct convolt_operator convolt_operator;
typedef struct convolt_dropout convolt_dropout;
typedef struct convolt_scaler convolt_scaler;
typedef struct convolt_sharded convolt_sharded;
typedef struct convolt_model convolt_model;
typedef struct convolt_network convolt_network;
typedef struct convolt_predictor convolt_predictor;
typedef struct convolt_predictions convolt_predictions;

/* "MAJOR.MINOR.PATCH". */
const char* convolt_version(void);

/* The message of the calling thread's last failure, until its next. Never null.
 *
 * Any other text that a function gives lasts as long as the handle that it was asked of, or
 * without one, for ever. */
const char* convolt_error_message(void);

/* Gives up a handle of any kind, on any thread and in any order: an object lives on while others
 * need it. Null is ignored. Every handle that a function gives is to be destroyed once. */
convolt_status convolt_destroy(void* handle);

/* Devices and streams: device.hpp, device_stream.hpp */

typedef struct convolt_device_info {
  const char* name;
  const char* description;
  int64_t memory_bytes;
  int available;
} convolt_device_info;

/* Fills at most `capacity` entries, and counts all. With a capacity of 0, `infos` may be null. */
convolt_status convolt_device_list(convolt_device_info* infos, int capacity, int* count);

/* "auto", "cpu", "cuda", "cuda:N" or "ref". `threads` is for the CPU; 0 takes the usable cores. */
convolt_status convolt_device_open(const char* name, int threads, convolt_device** device);
convolt_status convolt_device_describe(convolt_device* device, convolt_device_info* info);

convolt_status convolt_stream_create(convolt_device* device, convolt_stream** stream);

/* `native` is the caller's cudaStream_t, or null for CUDA's default stream. */
convolt_status convolt_stream_adopt(convolt_device* device, void* native, convolt_stream** stream);
convolt_status convolt_stream_native(convolt_stream* stream, void** native);
convolt_status convolt_stream_synchronize(convolt_stream* stream);
convolt_status convolt_stream_wait_for(convolt_stream* stream, convolt_stream* other);

/* Tensors: device_tensor.hpp */

enum {
  CONVOLT_F16,
  CONVOLT_BF16,
  CONVOLT_F32,
  CONVOLT_F64,
  CONVOLT_U8,
  CONVOLT_I32,
  CONVOLT_I64,
  CONVOLT_U16
};
enum { CONVOLT_CHANNELS_FIRST, CONVOLT_CHANNELS_LAST };
enum { CONVOLT_MAX_RANK = 8 };

/* The shape is the batch, the channels and then the spatial axes, in either layout. */
typedef struct convolt_spec {
  int dtype;
  int layout;
  int rank;
  int64_t shape[CONVOLT_MAX_RANK];
} convolt_spec;

/* Zeros, on the stream's device. */
convolt_status convolt_tensor_create(convolt_stream* stream, const convolt_spec* spec,
                                     convolt_tensor** tensor);

/* The caller's memory, which must outlive all work on it. A null `device` is the host. */
convolt_status convolt_tensor_view(convolt_device* device, void* data, const convolt_spec* spec,
                                   convolt_tensor** tensor);

/* `data` may be null. */
convolt_status convolt_tensor_describe(convolt_tensor* tensor, convolt_spec* spec, void** data);

/* All its bytes as they lie, from or to host memory. Both wait for the stream. */
convolt_status convolt_tensor_write(convolt_tensor* tensor, convolt_stream* stream,
                                    const void* values, size_t bytes);
convolt_status convolt_tensor_read(convolt_tensor* tensor, convolt_stream* stream, void* values,
                                   size_t bytes);

struct DLManagedTensor; /* Of DLPack's dlpack.h. Neither direction copies, or waits for a stream. */

/* The tensor is dense, in either layout, and lies on `device`, or on the host if that is null. On
 * success Convolt owns `managed` and calls its deleter; on failure it stays the caller's. */
convolt_status convolt_tensor_from_dlpack(convolt_device* device, struct DLManagedTensor* managed,
                                          convolt_tensor** tensor);

/* The result keeps the elements alive until its deleter is called. */
convolt_status convolt_tensor_to_dlpack(convolt_tensor* tensor, struct DLManagedTensor** managed);

/* The same two for DLPack 1.x. A tensor keeps its read-only flag, and is then refused wherever it
 * would be written. One in host memory may have any strides; unless it is dense, the result is a
 * read-only copy. */
struct DLManagedTensorVersioned;
convolt_status convolt_tensor_from_dlpack_versioned(convolt_device* device,
                                                    struct DLManagedTensorVersioned* managed,
                                                    convolt_tensor** tensor);
convolt_status convolt_tensor_to_dlpack_versioned(convolt_tensor* tensor,
                                                  struct DLManagedTensorVersioned** managed);

/* Operators: operator.hpp */

enum { CONVOLT_TUNING_OFF, CONVOLT_TUNING_QUICK, CONVOLT_TUNING_FULL };

typedef struct convolt_operator_options {
  int gradients;
  int training;
  uint64_t seed;
  int tuning;
  int deterministic;
  int unfused;
  int no_tensor_cores;
  int tf32;
  int limit_workspace; /* Whether the next one counts. */
  size_t workspace_limit;
} convolt_operator_options;

enum {
  CONVOLT_INPUT,
  CONVOLT_PARAMETER,
  CONVOLT_STATISTIC,
  CONVOLT_OUTPUT,
  CONVOLT_OUTPUT_GRADIENT,
  CONVOLT_GRADIENT
};

typedef struct convolt_operand_info {
  const char* name;
  int role;
  convolt_spec spec;
} convolt_operand_info;

typedef struct convolt_operand {
  const char* name;
  convolt_tensor* tensor;
} convolt_operand;

/* `layers` is written as in a model file: "max_pool: {kernel: 3}". Null `options` are all 0. */
convolt_status convolt_operator_create(convolt_stream* stream, const char* layers,
                                       const convolt_spec* inputs, int input_count,
                                       const convolt_operator_options* options,
                                       convolt_operator** op);

/* Fills at most `capacity` entries, and counts all. With a capacity of 0, `infos` may be null. */
convolt_status convolt_operator_operands(convolt_operator* op, convolt_operand_info* infos,
                                         int capacity, int* count);
convolt_status convolt_operator_spec(convolt_operator* op, const char* operand, convolt_spec* spec);

/* Each output becomes alpha * the result + beta * what it held; 1 and 0 just write it. */
convolt_status convolt_operator_forward(convolt_operator* op, const convolt_operand* operands,
                                        int count, double alpha, double beta);
convolt_status convolt_operator_backward(convolt_operator* op, const convolt_operand* operands,
                                         int count, double alpha, double beta);

/* Dropout: dropout.hpp */

convolt_status convolt_dropout_create(convolt_stream* stream, double rate, uint64_t seed,
                                      convolt_dropout** dropout);
convolt_status convolt_dropout_describe(convolt_dropout* dropout, double* rate, uint64_t* seed,
                                        uint64_t* position);
convolt_status convolt_dropout_set_position(convolt_dropout* dropout, uint64_t position);
convolt_status convolt_dropout_forward(convolt_dropout* dropout, convolt_tensor* x,
                                       convolt_tensor* y, double alpha, double beta);
convolt_status convolt_dropout_backward(convolt_dropout* dropout, convolt_tensor* dy,
                                        convolt_tensor* dx, double alpha, double beta);

/* Loss scaling: loss_scaler.hpp */

typedef struct convolt_scaler_options {
  double initial;
  int grow_every;
  int shrink_after;
  double growth;
  double backoff;
  double min;
} convolt_scaler_options;

typedef struct convolt_scaler_state {
  float scale;
  int clean_steps;
  int overflow_steps;
  int overflow;
} convolt_scaler_state;

/* Null `options` are {65536, 2000, 1, 2, 0.5, 1}. */
convolt_status convolt_scaler_create(convolt_stream* stream, const convolt_scaler_options* options,
                                     convolt_scaler** scaler);
convolt_status convolt_scaler_set_gradients(convolt_scaler* scaler,
                                            convolt_tensor* const* gradients, int count);
convolt_status convolt_scaler_unscale(convolt_scaler* scaler);
convolt_status convolt_scaler_update(convolt_scaler* scaler, int zero_on_overflow, int stop_update);
convolt_status convolt_scaler_scale(convolt_scaler* scaler, convolt_tensor** scale);
convolt_status convolt_scaler_overflow(convolt_scaler* scaler, convolt_tensor** overflow);
convolt_status convolt_scaler_get_state(convolt_scaler* scaler, convolt_scaler_state* state);
convolt_status convolt_scaler_set_state(convolt_scaler* scaler, const convolt_scaler_state* state);

/* From here on, every convolt_tensor lies in host memory, unless its function takes a stream. */

/* Sharded tensors: sharded_tensor.hpp */

typedef struct convolt_split {
  int axis;
  int shards;
  convolt_device* const* devices; /* One for each shard. */
  const int64_t* sizes;           /* Likewise; or null, for as even as can be. */
} convolt_split;

/* Zeros. */
convolt_status convolt_sharded_create(const int64_t* shape, int rank, const convolt_split* split,
                                      convolt_sharded** sharded);
convolt_status convolt_sharded_load(const char* file, const char* name, const convolt_split* split,
                                    convolt_sharded** sharded);
convolt_status convolt_sharded_save(convolt_sharded* sharded, const char* file, const char* name);
convolt_status convolt_sharded_describe(convolt_sharded* sharded, convolt_spec* spec, int* axis,
                                        int* shards);

/* A shard's size along the split axis, and its memory on its device. */
convolt_status convolt_sharded_shard(convolt_sharded* sharded, int shard, int64_t* size,
                                     float** data);
convolt_status convolt_sharded_synchronize(convolt_sharded* sharded);
convolt_status convolt_sharded_write(convolt_sharded* sharded, convolt_tensor* values);
convolt_status convolt_sharded_read(convolt_sharded* sharded, convolt_tensor** values);
convolt_status convolt_sharded_clone(convolt_sharded* sharded, convolt_sharded** copy);
convolt_status convolt_sharded_transpose(convolt_sharded* sharded, int first, int second,
                                         convolt_sharded** view);
convolt_status convolt_sharded_resize_as(convolt_sharded* sharded, convolt_sharded* other);
convolt_status convolt_sharded_copy(convolt_sharded* sharded, convolt_sharded* source);
convolt_status convolt_sharded_zero(convolt_sharded* sharded);
convolt_status convolt_sharded_uniform(convolt_sharded* sharded, float low, float high,
                                       uint64_t seed, uint32_t sequence);
convolt_status convolt_sharded_add(convolt_sharded* sharded, convolt_sharded* other, float alpha);
convolt_status convolt_sharded_multiply(convolt_sharded* sharded, float factor);
convolt_status convolt_sharded_addmm(convolt_sharded* sharded, convolt_sharded* a,
                                     convolt_sharded* b, float alpha, float beta);
convolt_status convolt_sharded_norm(convolt_sharded* sharded, double* norm);
convolt_status convolt_sharded_gather(convolt_sharded* sharded, const int64_t* indices,
                                      int64_t count, convolt_sharded* rows);
convolt_status convolt_sharded_scatter_add(convolt_sharded* sharded, const int64_t* indices,
                                           int64_t count, convolt_sharded* rows, float alpha);

/* Models: model.hpp, image.hpp */

/* A model file, a run folder, FILE.onnx, or a shipped model's name. */
convolt_status convolt_model_load(const char* path, convolt_model** model);
convolt_status convolt_model_parse(const char* text, convolt_model** model);

/* "train.lr=0.1". */
convolt_status convolt_model_set(convolt_model* model, const char* assignment);
convolt_status convolt_model_yaml(convolt_model* model, const char** text);

/* `input` is that of a float32 batch of one. Its rank, or `classes`, is 0 if left to the data. */
convolt_status convolt_model_describe(convolt_model* model, convolt_spec* input, int* classes);

/* The label as text, if the model has no name for it. */
convolt_status convolt_model_class_name(convolt_model* model, int label, const char** name);

/* An image file as a batch of one for this model: CONVOLT_U8, or CONVOLT_U16 if it has more bits.
 */
convolt_status convolt_model_read_image(convolt_model* model, const char* file,
                                        convolt_tensor** pixels);

/* Networks: network.hpp, training.hpp, onnx.hpp */

convolt_status convolt_network_create(convolt_model* model, convolt_device* device, int tuning,
                                      convolt_network** network);
convolt_status convolt_network_load(const char* folder, convolt_device* device, int tuning,
                                    convolt_network** network);

/* 0 stands for each default. */
typedef struct convolt_train_options {
  const char* folder; /* The run folder; or null, to write nothing. */
  int resume;
  int64_t max_steps;
  int patience;
  int tuning;
} convolt_train_options;

/* Reads the data, completes the model from it, and trains by its recipe. `options` may be null. */
convolt_status convolt_train(convolt_model* model, convolt_device* device, const char* data,
                             const convolt_train_options* options, double* test_loss,
                             double* test_accuracy, convolt_network** network);

/* Scores the test examples of the data. `metric` is a name such as "loss", "miou" or "map50". */
convolt_status convolt_network_evaluate(convolt_network* network, const char* data,
                                        const char* metric, double* value);

/* A copy. */
convolt_status convolt_network_model(convolt_network* network, convolt_model** model);
convolt_status convolt_network_load_weights(convolt_network* network, const char* file);
convolt_status convolt_network_save_weights(convolt_network* network, const char* file);
convolt_status convolt_network_save(convolt_network* network, const char* folder);
convolt_status convolt_network_export_onnx(convolt_network* network, const char* file);

/* 8-bit `inputs` are normalised as the model says, and floats aren't. A null `layer` is the last.
 */
convolt_status convolt_network_predict(convolt_network* network, convolt_tensor* inputs,
                                       const char* layer, convolt_tensor** outputs);

/* `targets` holds an integer label for each example, or under mse and bce floating-point values. */
convolt_status convolt_network_train_step(convolt_network* network, convolt_tensor* inputs,
                                          convolt_tensor* targets, float* loss);
convolt_status convolt_network_forward(convolt_network* network, convolt_tensor* inputs,
                                       convolt_tensor** outputs);
convolt_status convolt_network_backward(convolt_network* network, convolt_tensor* targets,
                                        float* loss);
convolt_status convolt_network_backward_from(convolt_network* network,
                                             convolt_tensor* output_gradient);
convolt_status convolt_network_update(convolt_network* network);
convolt_status convolt_network_plan_training(convolt_network* network, int64_t epochs,
                                             int64_t steps_per_epoch);
convolt_status convolt_network_set_learning_rate(convolt_network* network, double rate);
convolt_status convolt_network_status(convolt_network* network, int64_t* steps,
                                      int64_t* skipped_steps, double* loss_scale);

/* Fills at most `capacity` entries, and counts all. With a capacity of 0, `infos` may be null. */
convolt_status convolt_network_parameters(convolt_network* network, convolt_operand_info* infos,
                                          int capacity, int* count);
convolt_status convolt_network_get_parameter(convolt_network* network, const char* name,
                                             convolt_tensor** values);
convolt_status convolt_network_set_parameter(convolt_network* network, const char* name,
                                             convolt_tensor* values);
convolt_status convolt_network_get_gradient(convolt_network* network, const char* name,
                                            convolt_tensor** values);
convolt_status convolt_network_set_gradient(convolt_network* network, const char* name,
                                            convolt_tensor* values);
convolt_status convolt_network_input_gradient(convolt_network* network, convolt_tensor** values);

/* Serving: predictor.hpp */

/* 0 stands for each default. */
typedef struct convolt_predictor_options {
  int concurrency;
  int max_batch;
  int max_programs;
  int tuning;
} convolt_predictor_options;

/* `options` may be null. */
convolt_status convolt_predictor_load(const char* folder, convolt_device* device,
                                      const convolt_predictor_options* options,
                                      convolt_predictor** predictor);

/* Any number of threads may call it at once. A null `layer` is the last. */
convolt_status convolt_predictor_predict(convolt_predictor* predictor, convolt_tensor* inputs,
                                         const char* layer, convolt_tensor** outputs);

/* Several inputs and outputs: network.hpp */

/* The inputs and then the outputs, with a batch of 1. Fills at most `capacity` entries, and counts
 * all. With a capacity of 0, `infos` may be null. */
convolt_status convolt_network_ports(convolt_network* network, convolt_operand_info* infos,
                                     int capacity, int* count);

/* `outputs` has room for as many handles as the model has outputs, and gets them in their order. */
convolt_status convolt_network_run(convolt_network* network, const convolt_operand* inputs,
                                   int input_count, convolt_tensor** outputs, int output_count);
convolt_status convolt_predictor_run(convolt_predictor* predictor, const convolt_operand* inputs,
                                     int input_count, convolt_tensor** outputs, int output_count);

/* What a model says about each example: prediction.hpp */

typedef struct convolt_guess {
  int label;
  const char* name;
  double probability;
} convolt_guess;

typedef struct convolt_box {
  float x0, y0, x1, y1;
  int label;
  const char* name;
  double score;
} convolt_box;

/* `top` is the most guesses for each example. A box or one of several labels has to score above
 * `threshold`, or the task's own if that is -1. */
convolt_status convolt_network_infer(convolt_network* network, convolt_tensor* inputs, int top,
                                     double threshold, convolt_predictions** predictions);
convolt_status convolt_predictor_infer(convolt_predictor* predictor, convolt_tensor* inputs,
                                       int top, double threshold,
                                       convolt_predictions** predictions);

/* Each reads one image file. A mask has the upright image's own size, and boxes are in its pixels.
 */
convolt_status convolt_network_infer_file(convolt_network* network, const char* image, int top,
                                          double threshold, convolt_predictions** predictions);
convolt_status convolt_predictor_infer_file(convolt_predictor* predictor, const char* image,
                                            int top, double threshold,
                                            convolt_predictions** predictions);

/* The same for the bytes of an image file. */
convolt_status convolt_network_infer_bytes(convolt_network* network, const void* file,
                                           size_t byte_count, int top, double threshold,
                                           convolt_predictions** predictions);
convolt_status convolt_predictor_infer_bytes(convolt_predictor* predictor, const void* file,
                                             size_t byte_count, int top, double threshold,
                                             convolt_predictions** predictions);

enum { CONVOLT_GREY, CONVOLT_GREY_ALPHA, CONVOLT_RGB, CONVOLT_BGR, CONVOLT_RGBA, CONVOLT_BGRA };

/* Pixels: frame.hpp. The strides are in bytes, and 0 means that there is no gap. */
typedef struct convolt_frame {
  const void* data;
  int width;
  int height;
  int order;
  int dtype; /* CONVOLT_U8 or CONVOLT_U16. */
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t channel_stride;
  convolt_stream* stream; /* Null for host memory, or a stream of the GPU that holds them. */
} convolt_frame;

/* The same for a frame of any size. */
convolt_status convolt_network_infer_frame(convolt_network* network, const convolt_frame* frame,
                                           int top, double threshold,
                                           convolt_predictions** predictions);
convolt_status convolt_predictor_infer_frame(convolt_predictor* predictor,
                                             const convolt_frame* frame, int top, double threshold,
                                             convolt_predictions** predictions);

convolt_status convolt_predictions_size(convolt_predictions* predictions, int64_t* examples);

/* Both fill at most `capacity` entries, and count all. With a capacity of 0, the array may be null.
 */
convolt_status convolt_predictions_guesses(convolt_predictions* predictions, int64_t example,
                                           convolt_guess* guesses, int capacity, int* count);
convolt_status convolt_predictions_boxes(convolt_predictions* predictions, int64_t example,
                                         convolt_box* boxes, int capacity, int* count);

/* A tensor that the task doesn't give has no elements. */
convolt_status convolt_predictions_values(convolt_predictions* predictions, int64_t example,
                                          convolt_tensor** values);
convolt_status convolt_predictions_mask(convolt_predictions* predictions, int64_t example,
                                        convolt_tensor** mask);

/* On the caller's stream: network.hpp. These tensors lie on the stream's device, and the functions
 * don't wait. A null `layer` is the last. */

convolt_status convolt_network_predict_on(convolt_network* network, convolt_stream* stream,
                                          convolt_tensor* inputs, const char* layer,
                                          convolt_tensor* outputs);
convolt_status convolt_predictor_predict_on(convolt_predictor* predictor, convolt_stream* stream,
                                            convolt_tensor* inputs, const char* layer,
                                            convolt_tensor* outputs);
convolt_status convolt_network_run_on(convolt_network* network, convolt_stream* stream,
                                      const convolt_operand* inputs, int input_count,
                                      const convolt_operand* outputs, int output_count);
convolt_status convolt_predictor_run_on(convolt_predictor* predictor, convolt_stream* stream,
                                        const convolt_operand* inputs, int input_count,
                                        const convolt_operand* outputs, int output_count);
convolt_status convolt_network_train_step_on(convolt_network* network, convolt_stream* stream,
                                             convolt_tensor* inputs, convolt_tensor* answers,
                                             convolt_tensor* losses);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
