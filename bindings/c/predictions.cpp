#include "c/calls.hpp"
#include "convolt/predictor.hpp"
#include "core/tensor_type.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

/// Of a Network or a Predictor.
template <class Runner>
void run(Runner& runner, std::span<const convolt_operand> inputs,
         std::span<convolt_tensor*> outputs) {
  std::ranges::fill(outputs, nullptr);
  const std::vector<PortInfo> ports = runner.outputs();
  if (outputs.size() != ports.size()) {
    fail(ErrorCode::invalid_argument, "there is room for {} outputs, but the model has {}",
         outputs.size(), ports.size());
  }
  std::vector<HostView> views;
  NamedTensors named;
  for (const convolt_operand& input : inputs) {
    if (!named.emplace(GIVEN(input.name), views.emplace_back(input.tensor, input.name).values)
             .second) {
      fail(ErrorCode::invalid_argument, "the input '{}' is given twice", input.name);
    }
  }
  const NamedTensors results = runner.run(named);
  for (std::size_t i = 0; i < ports.size(); ++i)
    GIVE(&outputs[i], on_host(results.at(ports[i].name)));
}

PredictionOptions options_of(int top, double threshold) {
  return {top, threshold == -1 ? std::nullopt : std::optional(threshold)};
}

/// Of a Network or a Predictor.
template <class Runner>
std::vector<Prediction> infer_frame(Runner& runner, const convolt_frame& frame,
                                    const PredictionOptions& options) {
  const auto stream = frame.stream == nullptr ? nullptr : OBJECT(frame.stream);
  return {runner.infer_frame({.data = frame.data,
                              .width = frame.width,
                              .height = frame.height,
                              .order = enumerator(frame.order, PixelOrder::bgra, "order"),
                              .dtype = enumerator(frame.dtype, DType::u16, "dtype"),
                              .row_stride = frame.row_stride,
                              .pixel_stride = frame.pixel_stride,
                              .channel_stride = frame.channel_stride,
                              .stream = stream.get()},
                             options)};
}

std::span<const std::byte> bytes_at(const void* file, std::size_t count) {
  return array(static_cast<const std::byte*>(file), static_cast<std::int64_t>(count), "file");
}

Prediction prediction_at(convolt_predictions* predictions, std::int64_t example) {
  const auto all = OBJECT(predictions);
  if (example < 0 || example >= std::ssize(*all)) {
    fail(ErrorCode::invalid_argument, "'example' is {}; expected 0 to {}", example,
         std::ssize(*all) - 1);
  }
  return (*all)[example];
}

}  // namespace

convolt_status convolt_network_ports(convolt_network* network, convolt_operand_info* infos,
                                     int capacity, int* count) {
  return guarded(__func__, [&] {
    std::vector<std::pair<PortInfo, int>> ports;
    for (const PortInfo& port : OBJECT(network)->inputs()) ports.emplace_back(port, CONVOLT_INPUT);
    for (const PortInfo& port : OBJECT(network)->outputs())
      ports.emplace_back(port, CONVOLT_OUTPUT);
    list(network, ports, ARRAY(infos, capacity), count, [](const auto& port, const void* owner) {
      return convolt_operand_info{keep_text(owner, port.first.name), port.second,
                                  to_c({with_batch(1, port.first.shape), port.first.dtype})};
    });
  });
}

convolt_status convolt_network_run(convolt_network* network, const convolt_operand* inputs,
                                   int input_count, convolt_tensor** outputs, int output_count) {
  return guarded(__func__, [&] {
    run(*OBJECT(network), ARRAY(inputs, input_count), ARRAY(outputs, output_count));
  });
}

convolt_status convolt_predictor_run(convolt_predictor* predictor, const convolt_operand* inputs,
                                     int input_count, convolt_tensor** outputs, int output_count) {
  return guarded(__func__, [&] {
    run(*OBJECT(predictor), ARRAY(inputs, input_count), ARRAY(outputs, output_count));
  });
}

convolt_status convolt_network_infer(convolt_network* network, convolt_tensor* inputs, int top,
                                     double threshold, convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions, OBJECT(network)->infer(HOST(inputs), options_of(top, threshold)));
  });
}

convolt_status convolt_predictor_infer(convolt_predictor* predictor, convolt_tensor* inputs,
                                       int top, double threshold,
                                       convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions, OBJECT(predictor)->infer(HOST(inputs), options_of(top, threshold)));
  });
}

convolt_status convolt_network_infer_file(convolt_network* network, const char* image, int top,
                                          double threshold, convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions,
         std::vector{OBJECT(network)->infer_file(GIVEN(image), options_of(top, threshold))});
  });
}

convolt_status convolt_predictor_infer_file(convolt_predictor* predictor, const char* image,
                                            int top, double threshold,
                                            convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions,
         std::vector{OBJECT(predictor)->infer_file(GIVEN(image), options_of(top, threshold))});
  });
}

convolt_status convolt_network_infer_bytes(convolt_network* network, const void* file,
                                           size_t byte_count, int top, double threshold,
                                           convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions, std::vector{OBJECT(network)->infer_bytes(bytes_at(file, byte_count),
                                                               options_of(top, threshold))});
  });
}

convolt_status convolt_predictor_infer_bytes(convolt_predictor* predictor, const void* file,
                                             size_t byte_count, int top, double threshold,
                                             convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions, std::vector{OBJECT(predictor)->infer_bytes(bytes_at(file, byte_count),
                                                                 options_of(top, threshold))});
  });
}

convolt_status convolt_network_infer_frame(convolt_network* network, const convolt_frame* frame,
                                           int top, double threshold,
                                           convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions, infer_frame(*OBJECT(network), *GIVEN(frame), options_of(top, threshold)));
  });
}

convolt_status convolt_predictor_infer_frame(convolt_predictor* predictor,
                                             const convolt_frame* frame, int top, double threshold,
                                             convolt_predictions** predictions) {
  return guarded(__func__, [&] {
    GIVE(predictions, infer_frame(*OBJECT(predictor), *GIVEN(frame), options_of(top, threshold)));
  });
}

convolt_status convolt_predictions_size(convolt_predictions* predictions, int64_t* examples) {
  return guarded(__func__, [&] { *GIVEN(examples) = std::ssize(*OBJECT(predictions)); });
}

convolt_status convolt_predictions_guesses(convolt_predictions* predictions, int64_t example,
                                           convolt_guess* guesses, int capacity, int* count) {
  return guarded(__func__, [&] {
    list(predictions, prediction_at(predictions, example).guesses, ARRAY(guesses, capacity), count,
         [](const Guess& guess, const void* owner) {
           return convolt_guess{guess.label, keep_text(owner, guess.name), guess.probability};
         });
  });
}

convolt_status convolt_predictions_boxes(convolt_predictions* predictions, int64_t example,
                                         convolt_box* boxes, int capacity, int* count) {
  return guarded(__func__, [&] {
    list(predictions, prediction_at(predictions, example).boxes, ARRAY(boxes, capacity), count,
         [](const Box& box, const void* owner) {
           return convolt_box{
               box.x0, box.y0, box.x1, box.y1, box.label, keep_text(owner, box.name), box.score};
         });
  });
}

convolt_status convolt_predictions_values(convolt_predictions* predictions, int64_t example,
                                          convolt_tensor** values) {
  return guarded(__func__,
                 [&] { GIVE(values, on_host(prediction_at(predictions, example).values)); });
}

convolt_status convolt_predictions_mask(convolt_predictions* predictions, int64_t example,
                                        convolt_tensor** mask) {
  return guarded(__func__, [&] { GIVE(mask, on_host(prediction_at(predictions, example).mask)); });
}
