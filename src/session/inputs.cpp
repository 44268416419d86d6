#include "session/inputs.hpp"

#include <algorithm>
#include <cmath>
#include "core/convert.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "session/inference_graph.hpp"

namespace convolt {
namespace {

Tensor checked_indices(const Tensor& inputs, int64_t count) {
  // Beyond these a float no longer tells neighbouring indices apart.
  const DType dtype = inputs.dtype();
  const int digits = dtype == DType::f32    ? 24
                     : dtype == DType::f16  ? 11
                     : dtype == DType::bf16 ? 8
                                            : 53;
  const auto end = static_cast<double>(std::min(count, int64_t{1} << digits));
  const int64_t batch = inputs.shape()[0];
  constexpr int64_t at_once = 1 << 12;
  for (int64_t first = 0; first < batch; first += at_once) {
    const Tensor part = inputs.rows(first, std::min(at_once, batch - first)).to(DType::f64);
    const std::span<const double> values = part.values<double>();
    const auto wrong = std::ranges::find_if_not(
        values, [end](double x) { return x >= 0 && x < end && x == std::floor(x); });
    if (wrong == values.end()) continue;
    fail(
        ErrorCode::invalid_argument,
        "example {} has the index {}; expected a whole number from 0 to {}, for an embedding of {} "
        "rows and indices in {}",
        first + (wrong - values.begin()) / (inputs.size() / batch), *wrong, end - 1, count,
        name_of(dtype));
  }
  return inputs.to(DType::i32);
}

double channel_value(const std::vector<double>& values, std::string_view key, int64_t channel,
                     int64_t channels, double fallback) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    fail(ErrorCode::invalid_model,
         "'data.{}' has {} values; expected one, or one for each of the input's {} channels", key,
         values.size(), channels);
  }
  return values.empty() ? fallback : values[values.size() == 1 ? 0 : channel];
}

std::string names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return list_names(names);
}

/// An array in the form of an imported file, as a batch of the Module's input.
Tensor from_form(const Module& module, const Port& port, const ArrayForm& form,
                 const Tensor& array) {
  const Shape own = shape_from_form(module, port, form, array.shape(), "input");
  if (!form.channels_last) return array.reshape(own);
  const Tensor rows = array.to(array.dtype());
  return Tensor::view(rows.data(), own, rows.dtype(), Layout::channels_last).clone();
}

/// The other way. Several results without a batch axis get one.
Tensor in_form(const ArrayForm& form, const Tensor& batch) {
  const int64_t count = batch.shape()[0];
  const Shape shape = form.has_batch || count > 1 ? with_batch(count, form.shape) : form.shape;
  if (!form.channels_last) return batch.to(form.dtype).reshape(shape);
  const Tensor pixels = batch.to(form.dtype, Layout::channels_last);
  return Tensor::view(pixels.data(), shape, form.dtype).clone();
}

std::string inputs_of(const Module& module, const Port& port) {
  return module.inputs.size() == 1 ? "the inputs" : fmt::format("the inputs for '{}'", port.name);
}

bool has_non_finite(const Tensor& tensor) {
  return tensor.dtype() == DType::f32 && find_not_finite(tensor);
}

}  // namespace

Shape shape_from_form(const Module& module, const Port& port, const ArrayForm& form,
                      const Shape& shape, std::string_view kind) {
  const int64_t count = form.has_batch && !shape.empty() ? shape[0] : 1;
  if (shape != (form.has_batch ? with_batch(count, form.shape) : form.shape)) {
    fail(ErrorCode::invalid_argument, "the {} '{}' has the shape {}; expected {}{}", kind,
         port.name, to_string(shape), form.has_batch ? "Nx" : "", to_string(form.shape));
  }
  return with_batch(count, module.shape(port.value));
}

void check_batch_shape(const Module& module, const Port& port, const Shape& shape) {
  const Shape expected = module.shape(port.value);
  if (!shape.empty() && without_batch(shape) == expected && shape[0] > 0) return;
  fail(ErrorCode::invalid_argument,
       "{} have the shape {}; expected Nx{}, a batch of one or more examples",
       inputs_of(module, port), to_string(shape), to_string(expected));
}

Tensor checked_input(const Module& module, const Port& port, const Tensor& batch) {
  check_batch_shape(module, port, batch.shape());
  if (port.index_count > 0) return checked_indices(batch, port.index_count);
  if (is_pixel(batch.dtype()) && port.colours == Colours::unknown) refuse_pixels();
  if (is_pixel(batch.dtype())) return batch;
  if (!is_floating(batch.dtype())) {
    fail(ErrorCode::invalid_argument,
         "{} are {}; expected pixels of 8 or 16 bits, or floating-point values",
         inputs_of(module, port), name_of(batch.dtype()));
  }
  return batch.to(DType::f32, batch.layout());
}

const Port& single_input(const Module& module) {
  if (module.inputs.size() > 1) {
    fail(ErrorCode::invalid_argument,
         "the model has the inputs {}; give each by its name, with 'convolt run' or Network::run",
         names_of(module.inputs));
  }
  if (const auto& form = module.inputs[0].form; form && !form->has_batch) {
    fail(ErrorCode::invalid_argument,
         "the graph doesn't treat its input as a batch of separate examples, so only 'convolt run' "
         "and Network::run can use it");
  }
  return module.inputs[0];
}

Tensor checked_input(const Module& module, const Tensor& batch) {
  return checked_input(module, single_input(module), batch);
}

void expect_pixel_input(const Module& module) {
  const Port& port = single_input(module);
  if (port.colours == Colours::unknown) refuse_pixels();
  if (port.index_count > 0)
    fail(ErrorCode::invalid_argument, "the model takes indices for an embedding, not an image");
}

void refuse_pixels() {
  fail(ErrorCode::invalid_argument,
       "an ONNX file doesn't say how its images are prepared. Give the mean and the standard "
       "deviation that it was trained with, for pixels from 0 to 1. For most ImageNet models they "
       "are\n  --set 'data.mean=[0.485,0.456,0.406]' --set 'data.std=[0.229,0.224,0.225]'\n"
       "Add --set data.bgr=true if the model takes blue first");
}

void refuse_missing(const Module& module, const Port& port) {
  fail(ErrorCode::invalid_argument, "the input '{}' is missing; expected Nx{}", port.name,
       to_string(module.shape(port.value)));
}

void expect_values(const Port& port, DType dtype) {
  if (port.index_count > 0 || is_floating(dtype)) return;
  fail(ErrorCode::invalid_argument,
       "the input '{}' is {}; expected floating-point values, which go in as they are. To have "
       "pixels scaled and normalised, use predict",
       port.name, name_of(dtype));
}

void expect_same_count(const Module& module, const Port& port, const Shape& own,
                       const Shape& first) {
  if (own[0] == first[0]) return;
  fail(ErrorCode::invalid_argument, "the input '{}' has {} examples, but '{}' has {}", port.name,
       own[0], module.inputs[0].name, first[0]);
}

Tensors checked_inputs(const Module& module, const NamedTensors& batches) {
  for (const auto& [name, batch] : batches) find_port(module.inputs, name, "input");
  Tensors inputs;
  for (const Port& port : module.inputs) {
    const Tensor& given = named_input(module, port, batches);
    expect_values(port, given.dtype());
    inputs.push_back(checked_input(module, port,
                                   port.form ? from_form(module, port, *port.form, given) : given));
    expect_same_count(module, port, inputs.back().shape(), inputs[0].shape());
  }
  return inputs;
}

std::size_t find_port(const std::vector<Port>& ports, std::string_view name,
                      std::string_view kind) {
  if (name.empty() && ports.size() == 1) return 0;
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  if (name.empty())
    fail(ErrorCode::invalid_argument, "the model has the {}s {}; name one of them", kind,
         names_of(ports));
  fail(ErrorCode::invalid_argument, "the model has no {} '{}'; it has {}", kind, name,
       names_of(ports));
}

ValueId find_result(const Module& module, std::string_view layer) {
  return layer.empty() ? module.outputs[find_port(module.outputs, {}, "output")].value
                       : module.find(layer);
}

NamedTensors by_name(const std::vector<Port>& ports, const Tensors& tensors) {
  NamedTensors named;
  for (std::size_t i = 0; const Port& port : ports) {
    const Tensor& batch = tensors[i++];
    named[port.name] = port.form ? in_form(*port.form, batch) : batch;
  }
  return named;
}

Types types_of(const Tensors& tensors) {
  Types types(tensors.size());
  std::ranges::transform(tensors, types.begin(),
                         [](const Tensor& tensor) { return type_of(tensor); });
  return types;
}

void write_inputs(Program& program, const Tensors& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (program.has(binding::input(i))) program.write(binding::input(i), inputs[i]);
  }
}

Tensors read_outputs(Program& program, std::size_t count) {
  Tensors outputs;
  while (outputs.size() < count) outputs.push_back(program.read(binding::output(outputs.size())));
  return outputs;
}

Tensor pixel_transform(const Normalization& normalization, int64_t channels) {
  Tensor transform({2, channels});
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = channel_value(normalization.mean, "mean", c, channels, 0);
    const double deviation = channel_value(normalization.std, "std", c, channels, 1);
    transform.values()[c] = static_cast<float>(1 / (255 * deviation));
    transform.values()[channels + c] = static_cast<float>(-mean / deviation);
  }
  return transform;
}

void check_prediction(DType dtype, const Tensors& inputs, const Tensors& outputs) {
  if (dtype == DType::f16 && std::ranges::any_of(outputs, has_non_finite) &&
      std::ranges::none_of(inputs, has_non_finite))
    fail_overflow();
}

void fail_overflow() {
  fail(ErrorCode::diverged,
       "the prediction overflows float16, whose largest value is 65504; use the precision f32 or "
       "bf16, or check the scale of the inputs");
}

}  // namespace convolt
