#include "session/on_stream.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "ops/tensor/cast.hpp"
#include "ops/tensor/rearrange.hpp"
#include "runtime/device_tensors.hpp"
#include "session/inputs.hpp"

namespace convolt {
namespace {

constexpr const char* overflow_binding = ":overflow";

bool is_gpu_float(DType dtype) { return is_floating(dtype) && dtype != DType::f64; }

/// The array of an imported file's port as a batch of its value.
DeviceTensor as_batch(const Module& module, const Port& port, const DeviceTensor& array,
                      std::string_view kind) {
  if (!port.form) return array;
  const ArrayForm& form = *port.form;
  const Shape shape = shape_from_form(module, port, form, array.shape(), kind);
  if (shape == array.shape() && !form.channels_last) return array;
  if (!type_of(array.spec()).lies_as(Layout::channels_first)) {
    fail(ErrorCode::invalid_argument, "the {} '{}' is {}; expected its elements in row-major order",
         kind, port.name, to_string(array.spec()));
  }
  const Layout layout = form.channels_last ? Layout::channels_last : Layout::channels_first;
  const DeviceTensor view =
      DeviceTensor::view(array.device(), array.data(), {shape, array.spec().dtype, layout});
  return array.is_read_only() ? view.read_only() : view;
}

}  // namespace

StreamTurn::StreamTurn(Session& session, const DeviceStream& stream)
    : own_(session.executor().stream()), callers_(Internals::executor(stream).stream()) {
  const Device& device = session.device();
  if (stream.device().name() != device.name() && (device.is_gpu() || stream.device().is_gpu())) {
    fail(ErrorCode::invalid_argument,
         "the stream and its tensors are on {}, but the model is on {}", stream.device().name(),
         device.name());
  }
  own_.wait_for(callers_);
}

StreamTurn::~StreamTurn() {
  try {
    callers_.wait_for(own_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device has failed, and will say so
  }
}

CallersRows::Rows CallersRows::rows_of(const DeviceTensor& tensor) const {
  const std::size_t row = tensor.spec().bytes() / tensor.shape()[0];
  return {static_cast<std::byte*>(tensor.data()) + first_ * row, count_ * row};
}

bool CallersRows::use_in_place(const std::string& binding, Rows rows) {
  const bool suits =
      rows.size() == program_.type(binding).bytes() && Launch::is_aligned(rows.data());
  if (suits) in_place_[binding] = rows.data();
  return suits;
}

void CallersRows::read(const std::string& binding, const DeviceTensor& tensor) {
  const Rows rows = rows_of(tensor);
  if (!program_.has(binding) || use_in_place(binding, rows)) return;
  // Rows of padding repeat the caller's, so that they can't overflow by themselves.
  auto* const own = static_cast<std::byte*>(program_.memory(binding));
  const std::size_t bytes = program_.type(binding).bytes();
  for (std::size_t at = 0; at < bytes; at += rows.size())
    stream_.copy(own + at, rows.data(), std::min(rows.size(), bytes - at));
}

void CallersRows::write(const std::string& binding, const DeviceTensor& tensor) {
  if (const Rows rows = rows_of(tensor); !use_in_place(binding, rows)) results_[binding] = rows;
}

void CallersRows::run(const std::vector<Segment>& segments) {
  program_.run_with(segments, in_place_);
  for (const auto& [binding, rows] : results_)
    stream_.copy(rows.data(), program_.memory(binding), rows.size());
}

void check_device_input(const Module& module, const Port& port, const DeviceStream& stream,
                        const DeviceTensor& batch) {
  const std::string name = fmt::format("the input '{}'", port.name);
  expect_within_reach(stream, batch, name);
  check_batch_shape(module, port, batch.shape());
  if (port.index_count > 0) {
    fail(ErrorCode::unsupported,
         "{} is indices, which only the host can check; give them in host memory", name);
  }
  const DType dtype = batch.spec().dtype;
  if (is_pixel(dtype) && port.colours == Colours::unknown) refuse_pixels();
  if (!is_pixel(dtype) && !is_gpu_float(dtype)) {
    fail(ErrorCode::invalid_argument,
         "{} is {}; expected f32, f16, bf16, or pixels of 8 or 16 bits", name, name_of(dtype));
  }
}

DeviceInference::DeviceInference(const Module& module, const DeviceStream& stream,
                                 const DeviceTensor& inputs, const DeviceTensor& outputs,
                                 std::string_view layer)
    : stream_(stream), inputs_{inputs} {
  check_device_input(module, single_input(module), stream, inputs);
  add_output(module, find_result(module, layer), outputs, "the output", DType::f32);
}

DeviceInference::DeviceInference(const Module& module, const DeviceStream& stream,
                                 const NamedDeviceTensors& inputs,
                                 const NamedDeviceTensors& outputs)
    : stream_(stream) {
  for (const auto& [name, tensor] : inputs) find_port(module.inputs, name, "input");
  for (const Port& port : module.inputs) {
    const DeviceTensor& given = named_input(module, port, inputs);
    expect_values(port, given.spec().dtype);
    inputs_.push_back(as_batch(module, port, given, "input"));
    check_device_input(module, port, stream, inputs_.back());
    expect_same_count(module, port, inputs_.back().shape(), inputs_[0].shape());
  }
  if (outputs.empty()) fail(ErrorCode::invalid_argument, "there is no tensor for any output");
  for (const auto& [name, tensor] : outputs) {
    const Port& port = module.outputs[find_port(module.outputs, name, "output")];
    add_output(module, port.value, as_batch(module, port, tensor, "output"),
               fmt::format("the output '{}'", name), port.form ? port.form->dtype : DType::f32);
  }
}

void DeviceInference::add_output(const Module& module, ValueId value, const DeviceTensor& tensor,
                                 const std::string& name, DType own) {
  expect_within_reach(stream_, tensor, name);
  expect_writable(tensor, name);
  const Shape shape = with_batch(inputs_[0].shape()[0], module.shape(value));
  const DType dtype = tensor.spec().dtype;
  if (tensor.shape() != shape || (dtype != own && !is_gpu_float(dtype))) {
    fail(ErrorCode::invalid_argument, "{} is {}; expected {} in {}f32, f16 or bf16", name,
         to_string(tensor.spec()), to_string(shape),
         own == DType::f32 ? "" : fmt::format("{}, ", name_of(own)));
  }
  const auto overlaps = [&](const DeviceTensor& other) { return overlap(tensor, other); };
  if (std::ranges::any_of(inputs_, overlaps) || std::ranges::any_of(outputs_, overlaps))
    fail(ErrorCode::invalid_argument, "{} overlaps another tensor of the call", name);
  values_.push_back(value);
  outputs_.push_back(tensor);
}

/// None where a call on the host would do the same, so that both share their programs.
Postprocessing DeviceInference::conversions(bool checks_overflow) const {
  Types types;
  std::string name = checks_overflow ? "checked " : "";
  for (const DeviceTensor& output : outputs_) {
    const TensorType& type = types.emplace_back(type_of(output.spec()));
    if (type.dtype != DType::f32 || !type.lies_as(Layout::channels_first))
      name += fmt::format("{}:{}:{} ", types.size(), name_of(type.dtype),
                          static_cast<int>(type.layout));
  }
  const auto add_nodes = [types, checks_overflow](Graph& graph, const ValueIds& values) {
    ValueIds results;
    for (const ValueId value : values) {
      const TensorType type = types[results.size()].with(graph.type(value).shape);
      const bool is_float = is_floating(type.dtype);
      const ValueId floats = graph.add_value(is_float ? type : type.with(DType::f32));
      graph.nodes.push_back({&convert_op, {}, {value}, {floats}});
      results.push_back(is_float ? floats : graph.add_value(type));
      if (is_float && !checks_overflow) continue;
      const ValueId flag = graph.bound(overflow_binding, {DType::i32, {1}});
      graph.nodes.push_back({&cast_op, CastSettings{}, {floats}, {flag}});
      if (!is_float) graph.nodes.back().outputs.push_back(results.back());
    }
    return results;
  };
  return {name, add_nodes};
}

void DeviceInference::enqueue(Session& session,
                              const std::function<int64_t(int64_t)>& program_batch) const {
  if (session.overflow().take()) {
    fail(ErrorCode::diverged,
         "an earlier prediction on a stream gave infinities or NaN. Unless its inputs had some, it "
         "overflowed float16; use the precision f32 or bf16, or check the scale of the inputs");
  }
  const bool checks_overflow = session.target().dtype == DType::f16;
  const StreamTurn turn(session, stream_);
  const Pipeline pipeline{{}, conversions(checks_overflow)};
  const int64_t count = inputs_[0].shape()[0];
  for (int64_t done = 0, batch = 0; done < count; done += batch) {
    batch = program_batch(count - done);
    Types types;
    for (const DeviceTensor& input : inputs_)
      types.emplace_back(type_of(input.spec())).shape[0] = batch;
    const auto program = session.inference(types, values_, true, pipeline);
    CallersRows rows(session, *program, done, std::min(batch, count - done));
    for (std::size_t i = 0; i < inputs_.size(); ++i) rows.read(binding::input(i), inputs_[i]);
    for (std::size_t i = 0; i < outputs_.size(); ++i) rows.write(binding::output(i), outputs_[i]);
    if (checks_overflow)
      rows.bind(overflow_binding, session.overflow().memory(session.executor().backend()));
    rows.run({Segment::forward});
  }
}

}  // namespace convolt
