/* The C interface as it was released, which programs in other languages have copied by hand. It
 * compiles and links only while all of that holds. Add lines; never change or remove one. */
#include <convolt/convolt.h>

#define HOLDS(condition) _Static_assert(condition, #condition);
#define AT(type, member, offset) (offsetof(type, member) == (offset))
#define FUNCTION(name, ...) int (*pinned_##name)(__VA_ARGS__) = name;
#define TEXT_FUNCTION(name) const char* (*pinned_##name)(void) = name;

HOLDS(CONVOLT_OK == 0 && CONVOLT_INVALID_ARGUMENT == 1 && CONVOLT_INVALID_MODEL == 2 &&
      CONVOLT_INVALID_DATA == 3 && CONVOLT_UNAVAILABLE == 4 && CONVOLT_UNSUPPORTED == 5 &&
      CONVOLT_OUT_OF_MEMORY == 6 && CONVOLT_IO_ERROR == 7 && CONVOLT_DEVICE_ERROR == 8 &&
      CONVOLT_DIVERGED == 9 && CONVOLT_INTERNAL_ERROR == 10)
HOLDS(CONVOLT_F16 == 0 && CONVOLT_BF16 == 1 && CONVOLT_F32 == 2 && CONVOLT_F64 == 3 &&
      CONVOLT_U8 == 4 && CONVOLT_I32 == 5 && CONVOLT_I64 == 6)
HOLDS(CONVOLT_U16 == 7)
HOLDS(CONVOLT_CHANNELS_FIRST == 0 && CONVOLT_CHANNELS_LAST == 1)
HOLDS(CONVOLT_MAX_RANK == 8)
HOLDS(CONVOLT_TUNING_OFF == 0 && CONVOLT_TUNING_QUICK == 1 && CONVOLT_TUNING_FULL == 2)
HOLDS(CONVOLT_INPUT == 0 && CONVOLT_PARAMETER == 1 && CONVOLT_STATISTIC == 2 &&
      CONVOLT_OUTPUT == 3 && CONVOLT_OUTPUT_GRADIENT == 4 && CONVOLT_GRADIENT == 5)

HOLDS(sizeof(convolt_device_info) == 32 && AT(convolt_device_info, name, 0) &&
      AT(convolt_device_info, description, 8) && AT(convolt_device_info, memory_bytes, 16) &&
      AT(convolt_device_info, available, 24))
HOLDS(sizeof(convolt_spec) == 80 && AT(convolt_spec, dtype, 0) && AT(convolt_spec, layout, 4) &&
      AT(convolt_spec, rank, 8) && AT(convolt_spec, shape, 16))
HOLDS(sizeof(convolt_operator_options) == 48 && AT(convolt_operator_options, gradients, 0) &&
      AT(convolt_operator_options, training, 4) && AT(convolt_operator_options, seed, 8) &&
      AT(convolt_operator_options, tuning, 16) && AT(convolt_operator_options, deterministic, 20) &&
      AT(convolt_operator_options, unfused, 24) &&
      AT(convolt_operator_options, no_tensor_cores, 28) && AT(convolt_operator_options, tf32, 32) &&
      AT(convolt_operator_options, limit_workspace, 36) &&
      AT(convolt_operator_options, workspace_limit, 40))
HOLDS(sizeof(convolt_operand_info) == 96 && AT(convolt_operand_info, name, 0) &&
      AT(convolt_operand_info, role, 8) && AT(convolt_operand_info, spec, 16))
HOLDS(sizeof(convolt_operand) == 16 && AT(convolt_operand, name, 0) &&
      AT(convolt_operand, tensor, 8))
HOLDS(sizeof(convolt_scaler_options) == 40 && AT(convolt_scaler_options, initial, 0) &&
      AT(convolt_scaler_options, grow_every, 8) && AT(convolt_scaler_options, shrink_after, 12) &&
      AT(convolt_scaler_options, growth, 16) && AT(convolt_scaler_options, backoff, 24) &&
      AT(convolt_scaler_options, min, 32))
HOLDS(sizeof(convolt_scaler_state) == 16 && AT(convolt_scaler_state, scale, 0) &&
      AT(convolt_scaler_state, clean_steps, 4) && AT(convolt_scaler_state, overflow_steps, 8) &&
      AT(convolt_scaler_state, overflow, 12))
HOLDS(sizeof(convolt_split) == 24 && AT(convolt_split, axis, 0) && AT(convolt_split, shards, 4) &&
      AT(convolt_split, devices, 8) && AT(convolt_split, sizes, 16))
HOLDS(sizeof(convolt_train_options) == 32 && AT(convolt_train_options, folder, 0) &&
      AT(convolt_train_options, resume, 8) && AT(convolt_train_options, max_steps, 16) &&
      AT(convolt_train_options, patience, 24) && AT(convolt_train_options, tuning, 28))
HOLDS(sizeof(convolt_predictor_options) == 16 && AT(convolt_predictor_options, concurrency, 0) &&
      AT(convolt_predictor_options, max_batch, 4) &&
      AT(convolt_predictor_options, max_programs, 8) && AT(convolt_predictor_options, tuning, 12))
HOLDS(sizeof(convolt_guess) == 24 && AT(convolt_guess, label, 0) && AT(convolt_guess, name, 8) &&
      AT(convolt_guess, probability, 16))
HOLDS(sizeof(convolt_box) == 40 && AT(convolt_box, x0, 0) && AT(convolt_box, y0, 4) &&
      AT(convolt_box, x1, 8) && AT(convolt_box, y1, 12) && AT(convolt_box, label, 16) &&
      AT(convolt_box, name, 24) && AT(convolt_box, score, 32))
HOLDS(CONVOLT_GREY == 0 && CONVOLT_GREY_ALPHA == 1 && CONVOLT_RGB == 2 && CONVOLT_BGR == 3 &&
      CONVOLT_RGBA == 4 && CONVOLT_BGRA == 5)
HOLDS(sizeof(convolt_frame) == 56 && AT(convolt_frame, data, 0) && AT(convolt_frame, width, 8) &&
      AT(convolt_frame, height, 12) && AT(convolt_frame, order, 16) &&
      AT(convolt_frame, dtype, 20) && AT(convolt_frame, row_stride, 24) &&
      AT(convolt_frame, pixel_stride, 32) && AT(convolt_frame, channel_stride, 40) &&
      AT(convolt_frame, stream, 48))

TEXT_FUNCTION(convolt_version)
TEXT_FUNCTION(convolt_error_message)
FUNCTION(convolt_destroy, void*)
FUNCTION(convolt_device_list, convolt_device_info*, int, int*)
FUNCTION(convolt_device_open, const char*, int, convolt_device**)
FUNCTION(convolt_device_describe, convolt_device*, convolt_device_info*)
FUNCTION(convolt_stream_create, convolt_device*, convolt_stream**)
FUNCTION(convolt_stream_adopt, convolt_device*, void*, convolt_stream**)
FUNCTION(convolt_stream_native, convolt_stream*, void**)
FUNCTION(convolt_stream_synchronize, convolt_stream*)
FUNCTION(convolt_stream_wait_for, convolt_stream*, convolt_stream*)
FUNCTION(convolt_tensor_create, convolt_stream*, const convolt_spec*, convolt_tensor**)
FUNCTION(convolt_tensor_view, convolt_device*, void*, const convolt_spec*, convolt_tensor**)
FUNCTION(convolt_tensor_describe, convolt_tensor*, convolt_spec*, void**)
FUNCTION(convolt_tensor_write, convolt_tensor*, convolt_stream*, const void*, size_t)
FUNCTION(convolt_tensor_read, convolt_tensor*, convolt_stream*, void*, size_t)
FUNCTION(convolt_tensor_from_dlpack, convolt_device*, struct DLManagedTensor*, convolt_tensor**)
FUNCTION(convolt_tensor_to_dlpack, convolt_tensor*, struct DLManagedTensor**)
FUNCTION(convolt_operator_create, convolt_stream*, const char*, const convolt_spec*, int,
         const convolt_operator_options*, convolt_operator**)
FUNCTION(convolt_operator_operands, convolt_operator*, convolt_operand_info*, int, int*)
FUNCTION(convolt_operator_spec, convolt_operator*, const char*, convolt_spec*)
FUNCTION(convolt_operator_forward, convolt_operator*, const convolt_operand*, int, double, double)
FUNCTION(convolt_operator_backward, convolt_operator*, const convolt_operand*, int, double, double)
FUNCTION(convolt_dropout_create, convolt_stream*, double, uint64_t, convolt_dropout**)
FUNCTION(convolt_dropout_describe, convolt_dropout*, double*, uint64_t*, uint64_t*)
FUNCTION(convolt_dropout_set_position, convolt_dropout*, uint64_t)
FUNCTION(convolt_dropout_forward, convolt_dropout*, convolt_tensor*, convolt_tensor*, double,
         double)
FUNCTION(convolt_dropout_backward, convolt_dropout*, convolt_tensor*, convolt_tensor*, double,
         double)
FUNCTION(convolt_scaler_create, convolt_stream*, const convolt_scaler_options*, convolt_scaler**)
FUNCTION(convolt_scaler_set_gradients, convolt_scaler*, convolt_tensor* const*, int)
FUNCTION(convolt_scaler_unscale, convolt_scaler*)
FUNCTION(convolt_scaler_update, convolt_scaler*, int, int)
FUNCTION(convolt_scaler_scale, convolt_scaler*, convolt_tensor**)
FUNCTION(convolt_scaler_overflow, convolt_scaler*, convolt_tensor**)
FUNCTION(convolt_scaler_get_state, convolt_scaler*, convolt_scaler_state*)
FUNCTION(convolt_scaler_set_state, convolt_scaler*, const convolt_scaler_state*)
FUNCTION(convolt_sharded_create, const int64_t*, int, const convolt_split*, convolt_sharded**)
FUNCTION(convolt_sharded_load, const char*, const char*, const convolt_split*, convolt_sharded**)
FUNCTION(convolt_sharded_save, convolt_sharded*, const char*, const char*)
FUNCTION(convolt_sharded_describe, convolt_sharded*, convolt_spec*, int*, int*)
FUNCTION(convolt_sharded_shard, convolt_sharded*, int, int64_t*, float**)
FUNCTION(convolt_sharded_synchronize, convolt_sharded*)
FUNCTION(convolt_sharded_write, convolt_sharded*, convolt_tensor*)
FUNCTION(convolt_sharded_read, convolt_sharded*, convolt_tensor**)
FUNCTION(convolt_sharded_clone, convolt_sharded*, convolt_sharded**)
FUNCTION(convolt_sharded_transpose, convolt_sharded*, int, int, convolt_sharded**)
FUNCTION(convolt_sharded_resize_as, convolt_sharded*, convolt_sharded*)
FUNCTION(convolt_sharded_copy, convolt_sharded*, convolt_sharded*)
FUNCTION(convolt_sharded_zero, convolt_sharded*)
FUNCTION(convolt_sharded_uniform, convolt_sharded*, float, float, uint64_t, uint32_t)
FUNCTION(convolt_sharded_add, convolt_sharded*, convolt_sharded*, float)
FUNCTION(convolt_sharded_multiply, convolt_sharded*, float)
FUNCTION(convolt_sharded_addmm, convolt_sharded*, convolt_sharded*, convolt_sharded*, float, float)
FUNCTION(convolt_sharded_norm, convolt_sharded*, double*)
FUNCTION(convolt_sharded_gather, convolt_sharded*, const int64_t*, int64_t, convolt_sharded*)
FUNCTION(convolt_sharded_scatter_add, convolt_sharded*, const int64_t*, int64_t, convolt_sharded*,
         float)
FUNCTION(convolt_model_load, const char*, convolt_model**)
FUNCTION(convolt_model_parse, const char*, convolt_model**)
FUNCTION(convolt_model_set, convolt_model*, const char*)
FUNCTION(convolt_model_yaml, convolt_model*, const char**)
FUNCTION(convolt_model_describe, convolt_model*, convolt_spec*, int*)
FUNCTION(convolt_model_class_name, convolt_model*, int, const char**)
FUNCTION(convolt_model_read_image, convolt_model*, const char*, convolt_tensor**)
FUNCTION(convolt_network_create, convolt_model*, convolt_device*, int, convolt_network**)
FUNCTION(convolt_network_load, const char*, convolt_device*, int, convolt_network**)
FUNCTION(convolt_train, convolt_model*, convolt_device*, const char*, const convolt_train_options*,
         double*, double*, convolt_network**)
FUNCTION(convolt_network_evaluate, convolt_network*, const char*, const char*, double*)
FUNCTION(convolt_network_model, convolt_network*, convolt_model**)
FUNCTION(convolt_network_load_weights, convolt_network*, const char*)
FUNCTION(convolt_network_save_weights, convolt_network*, const char*)
FUNCTION(convolt_network_save, convolt_network*, const char*)
FUNCTION(convolt_network_export_onnx, convolt_network*, const char*)
FUNCTION(convolt_network_predict, convolt_network*, convolt_tensor*, const char*, convolt_tensor**)
FUNCTION(convolt_network_train_step, convolt_network*, convolt_tensor*, convolt_tensor*, float*)
FUNCTION(convolt_network_forward, convolt_network*, convolt_tensor*, convolt_tensor**)
FUNCTION(convolt_network_backward, convolt_network*, convolt_tensor*, float*)
FUNCTION(convolt_network_backward_from, convolt_network*, convolt_tensor*)
FUNCTION(convolt_network_update, convolt_network*)
FUNCTION(convolt_network_plan_training, convolt_network*, int64_t, int64_t)
FUNCTION(convolt_network_set_learning_rate, convolt_network*, double)
FUNCTION(convolt_network_status, convolt_network*, int64_t*, int64_t*, double*)
FUNCTION(convolt_network_parameters, convolt_network*, convolt_operand_info*, int, int*)
FUNCTION(convolt_network_get_parameter, convolt_network*, const char*, convolt_tensor**)
FUNCTION(convolt_network_set_parameter, convolt_network*, const char*, convolt_tensor*)
FUNCTION(convolt_network_get_gradient, convolt_network*, const char*, convolt_tensor**)
FUNCTION(convolt_network_set_gradient, convolt_network*, const char*, convolt_tensor*)
FUNCTION(convolt_network_input_gradient, convolt_network*, convolt_tensor**)
FUNCTION(convolt_predictor_load, const char*, convolt_device*, const convolt_predictor_options*,
         convolt_predictor**)
FUNCTION(convolt_predictor_predict, convolt_predictor*, convolt_tensor*, const char*,
         convolt_tensor**)
FUNCTION(convolt_network_ports, convolt_network*, convolt_operand_info*, int, int*)
FUNCTION(convolt_network_run, convolt_network*, const convolt_operand*, int, convolt_tensor**, int)
FUNCTION(convolt_predictor_run, convolt_predictor*, const convolt_operand*, int, convolt_tensor**,
         int)
FUNCTION(convolt_network_infer, convolt_network*, convolt_tensor*, int, double,
         convolt_predictions**)
FUNCTION(convolt_network_infer_file, convolt_network*, const char*, int, double,
         convolt_predictions**)
FUNCTION(convolt_predictor_infer_file, convolt_predictor*, const char*, int, double,
         convolt_predictions**)
FUNCTION(convolt_predictor_infer, convolt_predictor*, convolt_tensor*, int, double,
         convolt_predictions**)
FUNCTION(convolt_network_infer_bytes, convolt_network*, const void*, size_t, int, double,
         convolt_predictions**)
FUNCTION(convolt_predictor_infer_bytes, convolt_predictor*, const void*, size_t, int, double,
         convolt_predictions**)
FUNCTION(convolt_network_predict_on, convolt_network*, convolt_stream*, convolt_tensor*,
         const char*, convolt_tensor*)
FUNCTION(convolt_network_run_on, convolt_network*, convolt_stream*, const convolt_operand*, int,
         const convolt_operand*, int)
FUNCTION(convolt_predictor_predict_on, convolt_predictor*, convolt_stream*, convolt_tensor*,
         const char*, convolt_tensor*)
FUNCTION(convolt_predictor_run_on, convolt_predictor*, convolt_stream*, const convolt_operand*, int,
         const convolt_operand*, int)
FUNCTION(convolt_network_train_step_on, convolt_network*, convolt_stream*, convolt_tensor*,
         convolt_tensor*, convolt_tensor*)
FUNCTION(convolt_network_infer_frame, convolt_network*, const convolt_frame*, int, double,
         convolt_predictions**)
FUNCTION(convolt_predictor_infer_frame, convolt_predictor*, const convolt_frame*, int, double,
         convolt_predictions**)
FUNCTION(convolt_tensor_from_dlpack_versioned, convolt_device*, struct DLManagedTensorVersioned*,
         convolt_tensor**)
FUNCTION(convolt_tensor_to_dlpack_versioned, convolt_tensor*, struct DLManagedTensorVersioned**)
FUNCTION(convolt_predictions_size, convolt_predictions*, int64_t*)
FUNCTION(convolt_predictions_guesses, convolt_predictions*, int64_t, convolt_guess*, int, int*)
FUNCTION(convolt_predictions_boxes, convolt_predictions*, int64_t, convolt_box*, int, int*)
FUNCTION(convolt_predictions_values, convolt_predictions*, int64_t, convolt_tensor**)
FUNCTION(convolt_predictions_mask, convolt_predictions*, int64_t, convolt_tensor**)

int main(void) { return pinned_convolt_destroy(NULL); }
