#include "c/calls.hpp"
#include "convolt/predictor.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

NamedDeviceTensors by_their_names(std::span<const convolt_operand> operands) {
  NamedDeviceTensors named;
  for (const convolt_operand& operand : operands) {
    const char* name = GIVEN(operand.name);
    if (!named.emplace(name, *object(operand.tensor, name)).second)
      fail(ErrorCode::invalid_argument, "'{}' is given twice", name);
  }
  return named;
}

}  // namespace

convolt_status convolt_network_predict_on(convolt_network* network, convolt_stream* stream,
                                          convolt_tensor* inputs, const char* layer,
                                          convolt_tensor* outputs) {
  return guarded(__func__, [&] {
    OBJECT(network)->predict_on(*OBJECT(stream), *OBJECT(inputs), *OBJECT(outputs),
                                or_empty(layer));
  });
}

convolt_status convolt_network_run_on(convolt_network* network, convolt_stream* stream,
                                      const convolt_operand* inputs, int input_count,
                                      const convolt_operand* outputs, int output_count) {
  return guarded(__func__, [&] {
    OBJECT(network)->run_on(*OBJECT(stream), by_their_names(ARRAY(inputs, input_count)),
                            by_their_names(ARRAY(outputs, output_count)));
  });
}

convolt_status convolt_predictor_predict_on(convolt_predictor* predictor, convolt_stream* stream,
                                            convolt_tensor* inputs, const char* layer,
                                            convolt_tensor* outputs) {
  return guarded(__func__, [&] {
    OBJECT(predictor)->predict_on(*OBJECT(stream), *OBJECT(inputs), *OBJECT(outputs),
                                  or_empty(layer));
  });
}

convolt_status convolt_predictor_run_on(convolt_predictor* predictor, convolt_stream* stream,
                                        const convolt_operand* inputs, int input_count,
                                        const convolt_operand* outputs, int output_count) {
  return guarded(__func__, [&] {
    OBJECT(predictor)->run_on(*OBJECT(stream), by_their_names(ARRAY(inputs, input_count)),
                              by_their_names(ARRAY(outputs, output_count)));
  });
}

convolt_status convolt_network_train_step_on(convolt_network* network, convolt_stream* stream,
                                             convolt_tensor* inputs, convolt_tensor* answers,
                                             convolt_tensor* losses) {
  return guarded(__func__, [&] {
    OBJECT(network)->train_step_on(*OBJECT(stream), *OBJECT(inputs), *OBJECT(answers),
                                   *OBJECT(losses));
  });
}
