// The extension `convolt._core`, which convolt/_core.pyi describes. It trusts its caller, the
// package, with the types of all but arrays.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <list>

#include "arrays.hpp"
#include "convolt/image.hpp"
#include "convolt/predictor.hpp"
#include "convolt/version.hpp"
#include "gil.hpp"
#include "gpu_output.hpp"
#include "setup.hpp"

namespace convolt::python {
namespace {

/// Names and messages may hold the bytes of any file's name.
nb::object to_text(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void translate(const std::exception_ptr& thrown, void*) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  const nb::object kind = nb::module_::import_("convolt._errors").attr("Error");
  PyErr_SetObject(kind.ptr(), to_text(error.what()).ptr());
}

Predictor open_predictor(const cli::Arguments& arguments) {
  const Model model = cli::load_trained_model(arguments);
  Network network(model, Device(arguments.device, arguments.cpu), {.tuning = Tuning::off});
  cli::load_trained_weights(arguments, network);
  PredictorOptions options{.tuning = arguments.tuning.value_or(Tuning::off)};
  // A GPU needs large batches of small inputs to be busy.
  if (network.device().is_gpu() && element_count(model.input()) <= 3 * 256 * 256) {
    options.max_batch = 256;
    options.max_programs = 16;
  }
  return Predictor(std::move(network), options);
}

/// From a `Source` of _options.py.
cli::Arguments arguments_of(const nb::tuple& source) {
  const auto text = [](nb::handle bytes) { return from_bytes(nb::cast<nb::bytes>(bytes)); };
  cli::Arguments arguments{
      .model = text(source[0]), .weights = text(source[1]), .classes = text(source[2])};
  for (const nb::handle assignment : source[3]) arguments.assignments.push_back(text(assignment));
  return arguments;
}

void construct(Predictor* self, const nb::tuple& source, const std::string& device, int threads,
               int tuning) {
  cli::Arguments arguments = arguments_of(source);
  arguments.device = device;
  arguments.cpu.threads = threads;
  arguments.tuning = static_cast<Tuning>(tuning);
  new (self) Predictor(without_gil([&] { return open_predictor(arguments); }));
}

nb::list to_texts(const std::vector<std::string>& names) {
  nb::list texts;
  for (const std::string& name : names) texts.append(to_text(name));
  return texts;
}

nb::list trained_classes(const nb::tuple& source) {
  const cli::Arguments arguments = arguments_of(source);
  return to_texts(without_gil([&] { return cli::load_trained_model(arguments); }).class_names());
}

nb::tuple to_python(const Prediction& prediction) {
  nb::list guesses;
  for (const Guess& guess : prediction.guesses)
    guesses.append(nb::make_tuple(guess.label, to_text(guess.name), guess.probability));
  nb::list boxes;
  for (const Box& box : prediction.boxes) {
    boxes.append(nb::make_tuple(nb::make_tuple(box.x0, box.y0, box.x1, box.y1), box.label,
                                to_text(box.name), box.score));
  }
  return nb::make_tuple(guesses, to_numpy(prediction.values), to_numpy(prediction.mask), boxes);
}

/// `member` is the one of `Predictor`'s that infers from such an `image`.
template <class Image, class Member>
nb::tuple infer(const Predictor& predictor, Member member, const Image& image,
                const PredictionOptions& options, bool embed) {
  return to_python(without_gil([&] {
    if (!embed) return (predictor.*member)(image, options);
    const Model& model = predictor.model();
    const Tensor features = predictor.predict(load_image(image, model), embedding_layer(model));
    return Prediction{.values = features.reshape({features.size()})};
  }));
}

using Threshold = std::optional<double>;

nb::tuple infer_file(const Predictor& self, const nb::bytes& path, int top, Threshold threshold,
                     bool embed) {
  const std::filesystem::path file = from_bytes(path);
  return infer(self, &Predictor::infer_file, file, {top, threshold}, embed);
}

nb::tuple infer_bytes(const Predictor& self, const nb::bytes& file, int top, Threshold threshold,
                      bool embed) {
  const std::span bytes = std::as_bytes(std::span(file.c_str(), file.size()));
  return infer(self, &Predictor::infer_bytes, bytes, {top, threshold}, embed);
}

/// `native` is a `cudaStream_t`.
DeviceStream adopted(const Device& device, std::uintptr_t native) {
  return DeviceStream::adopt(device,
                             reinterpret_cast<void*>(native));  // NOLINT(performance-no-int-to-ptr)
}

/// An image on a GPU is ready for work on `native`.
nb::tuple infer_frame(const Predictor& self, nb::handle image, std::uintptr_t native, bool bgr,
                      int top, Threshold threshold, bool embed) {
  CallersArray array(image, "a path, a file's bytes, a PIL image, or an array of uint8 or uint16");
  Frame frame = array.frame(bgr);
  std::optional<DeviceStream> stream;
  if (const std::string gpu = array.gpu(); !gpu.empty())
    frame.stream =
        &stream.emplace(adopted(gpu == self.device().name() ? self.device() : Device(gpu), native));
  return infer(self, &Predictor::infer_frame, frame, {top, threshold}, embed);
}

/// 1 if the input is wrong, which the call will say.
std::int64_t batch_size(const PortInfo& port, const NamedDeviceTensors& inputs) {
  const auto given = inputs.find(port.name);
  const Shape shape = given == inputs.end() ? Shape() : given->second.shape();
  return !shape.empty() && Shape(shape.begin() + 1, shape.end()) == port.shape ? shape[0] : 1;
}

/// The inputs are ready for work on `native`.
nb::dict run_on_gpu(const Predictor& self, const nb::dict& inputs, std::uintptr_t native,
                    bool waits) {
  std::list<CallersArray> arrays;
  NamedDeviceTensors tensors;
  for (const auto [key, value] : inputs) {
    const auto name = nb::cast<std::string>(key);
    const CallersArray& array = arrays.emplace_back(value, "floats for the input '" + name + "'");
    tensors.emplace(name, array.device_tensor(self.device()));
  }
  const std::vector<PortInfo> ports = self.outputs();
  const std::int64_t count = batch_size(self.inputs()[0], tensors);
  std::vector<GpuOutput> outputs;
  without_gil([&] {
    const DeviceStream stream = adopted(self.device(), native);
    NamedDeviceTensors targets;
    for (const PortInfo& port : ports) {
      TensorSpec spec{port.shape, port.dtype};
      if (port.has_batch) spec.shape.insert(spec.shape.begin(), count);
      targets.emplace(port.name, outputs.emplace_back(stream, spec).tensor());
    }
    self.run_on(stream, tensors, targets);
    if (waits) stream.synchronize();
  });
  nb::dict result;
  for (std::size_t i = 0; i < ports.size(); ++i) result[to_text(ports[i].name)] = outputs[i];
  return result;
}

/// Lets work on the `reader`'s stream follow that on the output's own.
void hand_over(GpuOutput& output, std::uintptr_t own, std::uintptr_t reader) {
  const Device device = output.tensor().device();
  output.leave_its_stream();
  adopted(device, reader).wait_for(adopted(device, own));
}

nb::dict run(const Predictor& self, const nb::dict& inputs) {
  std::list<CallersArray> arrays;
  NamedTensors tensors;
  for (const auto [key, value] : inputs) {
    const auto name = nb::cast<std::string>(key);
    tensors[name] =
        arrays.emplace_back(value, "floats, int32 or int64 for the input '" + name + "'").tensor();
  }
  const NamedTensors outputs = without_gil([&] { return self.run(tensors); });
  nb::dict result;
  for (const PortInfo& port : self.outputs())
    result[to_text(port.name)] = to_numpy(outputs.at(port.name));
  return result;
}

nb::dict shapes_of(const std::vector<PortInfo>& ports) {
  nb::dict shapes;
  for (const PortInfo& port : ports) shapes[to_text(port.name)] = nb::tuple(nb::cast(port.shape));
  return shapes;
}

nb::list classes_of(const Predictor& self) {
  nb::list names = to_texts(self.model().class_names());
  for (int label = static_cast<int>(names.size()); label < self.model().class_count(); ++label)
    names.append(std::to_string(label));
  return names;
}

void define(nb::module_& module) {
  using namespace nb::literals;
  nb::set_leak_warnings(false);  // A model may well outlive the interpreter's end.
  nb::register_exception_translator(translate);
  finish_calls_at_exit();
  module.def("trained_classes", trained_classes);
  module.attr("version") = std::string(version());
  nb::class_<GpuOutput>(module, "GpuOutput")
      .def("hand_over", hand_over)
      .def("leave_its_stream", &GpuOutput::leave_its_stream)
      .def("shape",
           [](const GpuOutput& self) { return nb::tuple(nb::cast(self.tensor().shape())); })
      .def("dlpack", [](const GpuOutput& self) { return to_dlpack(self.tensor()); });
  nb::class_<Predictor>(module, "Predictor")
      .def("__init__", construct)
      .def("infer_file", infer_file)
      .def("infer_bytes", infer_bytes)
      .def("infer_frame", infer_frame, "image"_a.none(), "stream"_a, "bgr"_a, "top"_a,
           "threshold"_a, "embed"_a)
      .def("run", run)
      .def("run_on_gpu", run_on_gpu)
      .def("classes", classes_of)
      .def("task", [](const Predictor& self) { return self.model().task_name(); })
      .def("device", [](const Predictor& self) { return self.device().name(); })
      .def("inputs", [](const Predictor& self) { return shapes_of(self.inputs()); })
      .def("outputs", [](const Predictor& self) { return shapes_of(self.outputs()); });
}

}  // namespace
}  // namespace convolt::python

NB_MODULE(_core, module) { convolt::python::define(module); }  // NOLINT: nanobind's macro
