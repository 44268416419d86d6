#include "c/calls.hpp"
#include "convolt/dropout.hpp"
#include "convolt/loss_scaler.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

static_assert(CONVOLT_GRADIENT == static_cast<int>(OperandInfo::Role::gradient));

OperatorOptions operator_options(const convolt_operator_options& c) {
  return {
      .gradients = c.gradients != 0,
      .training = c.training != 0,
      .seed = c.seed,
      .tuning = tuning_of(c.tuning),
      .deterministic = c.deterministic != 0,
      .fuse = c.unfused == 0,
      .tensor_cores = c.no_tensor_cores == 0,
      .tf32 = c.tf32 != 0,
      .workspace_limit = c.limit_workspace != 0 ? std::optional(c.workspace_limit) : std::nullopt};
}

std::vector<TensorSpec> specs_of(std::span<const convolt_spec> inputs) {
  std::vector<TensorSpec> specs;
  for (const convolt_spec& spec : inputs) specs.push_back(from_c(spec));
  return specs;
}

std::vector<Operand> operands_of(std::span<const convolt_operand> operands) {
  std::vector<Operand> result;
  for (const convolt_operand& operand : operands) {
    result.push_back({GIVEN(operand.name), *object(operand.tensor, operand.name)});
  }
  return result;
}

convolt_operand_info describe_operand(const OperandInfo& info, const void* owner) {
  return {keep_text(owner, info.name), static_cast<int>(info.role), to_c(info.spec)};
}

LossScaling scaling_of(const convolt_scaler_options* c) {
  if (c == nullptr) return {};
  return {c->initial, c->grow_every, c->shrink_after, c->growth, c->backoff, c->min};
}

}  // namespace

convolt_status convolt_operator_create(convolt_stream* stream, const char* layers,
                                       const convolt_spec* inputs, int input_count,
                                       const convolt_operator_options* options,
                                       convolt_operator** op) {
  return guarded(__func__, [&] {
    GIVE(op,
         Operator(*OBJECT(stream), GIVEN(layers), specs_of(ARRAY(inputs, input_count)),
                  operator_options(options != nullptr ? *options : convolt_operator_options{})));
  });
}

convolt_status convolt_operator_operands(convolt_operator* op, convolt_operand_info* infos,
                                         int capacity, int* count) {
  return guarded(__func__, [&] {
    list(op, OBJECT(op)->operands(), ARRAY(infos, capacity), count, describe_operand);
  });
}

convolt_status convolt_operator_spec(convolt_operator* op, const char* operand,
                                     convolt_spec* spec) {
  return guarded(__func__, [&] { *GIVEN(spec) = to_c(OBJECT(op)->spec(GIVEN(operand))); });
}

convolt_status convolt_operator_forward(convolt_operator* op, const convolt_operand* operands,
                                        int count, double alpha, double beta) {
  return guarded(__func__, [&] {
    OBJECT(op)->forward(operands_of(ARRAY(operands, count)), {alpha, beta});
  });
}

convolt_status convolt_operator_backward(convolt_operator* op, const convolt_operand* operands,
                                         int count, double alpha, double beta) {
  return guarded(__func__, [&] {
    OBJECT(op)->backward(operands_of(ARRAY(operands, count)), {alpha, beta});
  });
}

convolt_status convolt_dropout_create(convolt_stream* stream, double rate, uint64_t seed,
                                      convolt_dropout** dropout) {
  return guarded(__func__, [&] { GIVE(dropout, Dropout(*OBJECT(stream), rate, seed)); });
}

convolt_status convolt_dropout_describe(convolt_dropout* dropout, double* rate, uint64_t* seed,
                                        uint64_t* position) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(dropout);
    *GIVEN(rate) = own->rate();
    *GIVEN(seed) = own->seed();
    *GIVEN(position) = own->position();
  });
}

convolt_status convolt_dropout_set_position(convolt_dropout* dropout, uint64_t position) {
  return guarded(__func__, [&] { OBJECT(dropout)->set_position(position); });
}

convolt_status convolt_dropout_forward(convolt_dropout* dropout, convolt_tensor* x,
                                       convolt_tensor* y, double alpha, double beta) {
  return guarded(__func__, [&] {
    OBJECT(dropout)->forward(*OBJECT(x), *OBJECT(y), {alpha, beta});
  });
}

convolt_status convolt_dropout_backward(convolt_dropout* dropout, convolt_tensor* dy,
                                        convolt_tensor* dx, double alpha, double beta) {
  return guarded(__func__, [&] {
    OBJECT(dropout)->backward(*OBJECT(dy), *OBJECT(dx), {alpha, beta});
  });
}

convolt_status convolt_scaler_create(convolt_stream* stream, const convolt_scaler_options* options,
                                     convolt_scaler** scaler) {
  return guarded(__func__, [&] { GIVE(scaler, LossScaler(*OBJECT(stream), scaling_of(options))); });
}

convolt_status convolt_scaler_set_gradients(convolt_scaler* scaler,
                                            convolt_tensor* const* gradients, int count) {
  return guarded(__func__, [&] {
    std::vector<DeviceTensor> tensors;
    for (convolt_tensor* gradient : ARRAY(gradients, count)) tensors.push_back(*OBJECT(gradient));
    OBJECT(scaler)->set_gradients(std::move(tensors));
  });
}

convolt_status convolt_scaler_unscale(convolt_scaler* scaler) {
  return guarded(__func__, [&] { OBJECT(scaler)->unscale(); });
}

convolt_status convolt_scaler_update(convolt_scaler* scaler, int zero_on_overflow,
                                     int stop_update) {
  return guarded(__func__, [&] {
    OBJECT(scaler)->update({zero_on_overflow != 0, stop_update != 0});
  });
}

convolt_status convolt_scaler_scale(convolt_scaler* scaler, convolt_tensor** scale) {
  return guarded(__func__, [&] { GIVE(scale, OBJECT(scaler)->scale()); });
}

convolt_status convolt_scaler_overflow(convolt_scaler* scaler, convolt_tensor** overflow) {
  return guarded(__func__, [&] { GIVE(overflow, OBJECT(scaler)->overflow()); });
}

convolt_status convolt_scaler_get_state(convolt_scaler* scaler, convolt_scaler_state* state) {
  return guarded(__func__, [&] {
    const LossScaleState now = OBJECT(scaler)->state();
    *GIVEN(state) = {now.scale, now.clean_steps, now.overflow_steps, now.overflow ? 1 : 0};
  });
}

convolt_status convolt_scaler_set_state(convolt_scaler* scaler, const convolt_scaler_state* state) {
  return guarded(__func__, [&] {
    const convolt_scaler_state& c = *GIVEN(state);
    OBJECT(scaler)->set_state({c.scale, c.clean_steps, c.overflow_steps, c.overflow != 0});
  });
}
