#include <nlohmann/json.hpp>

#include "convolt/onnx.hpp"
#include "data/provenance.hpp"
#include "formats/file.hpp"
#include "frontends/onnx/operators.hpp"
#include "passes/prune.hpp"
#include "session/blueprint.hpp"
#include "session/weights/weights.hpp"

namespace convolt {
namespace {

using Name = OnnxWriter::Name;

Name normalized_input(OnnxWriter& onnx, const Model& model) {
  onnx.set_scope("normalization");
  Name x = OnnxWriter::input;
  const Normalization& normalization = model.normalization();
  for (const auto& [op, values] :
       {std::pair{"Sub", normalization.mean}, {"Div", normalization.std}}) {
    if (values.empty()) continue;
    Shape shape(model.input().size(), 1);
    shape[0] = std::ssize(values);
    x = onnx.add(op, {x, onnx.constant(Tensor::from(values, shape).to(DType::f32))});
  }
  return x;
}

bool takes_images(const Model& model) {
  const std::optional<InputRange>& trained = provenance_of(model).inputs;
  return model.input().size() == 3 && (!trained || is_pixel(trained->dtype));
}

std::map<std::string, std::string> metadata_of(const Model& model) {
  std::map<std::string, std::string> metadata;
  nlohmann::json names;
  for (const std::string& name : model.class_names()) names.push_back(as_utf8(name));
  if (!names.empty()) metadata["classes"] = names.dump();
  const ImageFit fit = model.crop();
  if (fit.crop > 0) metadata["crop"] = fmt::format("{}", fit.crop);
  if (takes_images(model)) {
    const Shape& input = model.input();
    metadata["preprocessing"] = nlohmann::ordered_json{
        {"channels", input[0]}, {"height", input[1]},
        {"width", input[2]},    {"background", fit.background},
        {"crop", fit.crop},     {"interpolation", "bilinear"},
        {"range", {0, 1}}}.dump();
  }
  return metadata;
}

[[noreturn]] void refuse(const Blueprint& blueprint, const Node& node) {
  const Layer& layer = blueprint.layers[blueprint.find_layer(node.layer)];
  fail(ErrorCode::invalid_model, "{}: layer '{}' ({}) can't be exported: ONNX has no form of '{}'",
       layer.origin, layer.name, layer.def->name, node.op->name);
}

}  // namespace

void export_onnx(Network& network, const std::filesystem::path& file) {
  const Model& model = network.model();
  const Blueprint blueprint = Blueprint::of(model);
  auto [graph, outputs, parameters] = blueprint.trace();
  prune(graph, {outputs.back()});

  OnnxWriter onnx;
  std::vector<Name> names(graph.values.size());
  const DType input_type = graph.values.front().type.dtype;
  names.front() = is_floating(input_type) ? normalized_input(onnx, model) : OnnxWriter::input;
  for (const Node& node : graph.nodes) {
    onnx.set_scope(node.layer);
    std::vector<Name> inputs;
    for (const ValueId input : node.inputs) {
      if (input == no_value) continue;
      const std::string& parameter = graph.values[input].binding;
      if (names[input].empty()) {
        names[input] = onnx.constant(parameter_to_save(network, parameter), as_utf8(parameter));
      }
      inputs.push_back(names[input]);
    }
    const std::optional<Name> result = add_to_onnx(onnx, graph.problem(node), inputs);
    if (!result) refuse(blueprint, node);
    names[node.output()] = *result;
  }
  replace_file(file, onnx.finish(input_type, model.input(), names[outputs.back()],
                                 blueprint.output(), metadata_of(model)));
}

}  // namespace convolt
