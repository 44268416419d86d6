#include "frontends/onnx/onnx_model.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/limits.hpp"
#include "passes/replace_head.hpp"

namespace convolt {
namespace {

/// Gentle enough for a network whose batch norms have been folded away.
Recipe fine_tuning_recipe() {
  Recipe recipe;
  recipe.batch = 32;
  recipe.optimizer = Optimizer::adamw;
  recipe.lr = 5e-5;
  recipe.schedule = Schedule::cosine;
  recipe.warmup = 0.1;
  return recipe;
}

/// Takes out the product and the sum that end a regressor's export, so that its head can be trained
/// and replaced as its run's can. False if the graph doesn't end in those.
bool remove_rescaling(onnx::GraphProto& graph) {
  std::vector<onnx::NodeProto*> ending;
  std::string name = graph.outputs[0].name;
  for (const char* op : {"Identity", "Add", "Mul"}) {
    const auto node = std::ranges::find(graph.nodes, std::vector{name}, &onnx::NodeProto::outputs);
    if (node == graph.nodes.end() || node->op != op || node->inputs.empty()) return false;
    ending.push_back(&*node);
    name = node->inputs[0];
  }
  for (onnx::NodeProto* node : ending) {
    node->op = "Identity";
    node->inputs.resize(1);
  }
  return true;
}

/// What the first nodes of an export do to its pixels. The export of an export starts with nodes
/// that change nothing, so the last ones count.
std::optional<Normalization> normalization_in(const onnx::GraphProto& graph) {
  if (graph.nodes.empty() || !graph.nodes[0].name.starts_with("/normalization/")) return {};
  Normalization result;
  for (const onnx::NodeProto& node : graph.nodes) {
    if (!node.name.starts_with("/normalization")) break;
    if (node.op == "Gather") result.bgr = !result.bgr;
    if ((node.op != "Sub" && node.op != "Div") || node.inputs.size() != 2) continue;
    const auto constant =
        std::ranges::find(graph.initializers, node.inputs[1], &onnx::TensorProto::name);
    if (constant == graph.initializers.end() || constant->element != onnx::Element::f32) continue;
    const auto values = constant->values.values();
    (node.op == "Sub" ? result.mean : result.std).assign(values.begin(), values.end());
  }
  return result;
}

/// Other programs may mean anything by the same keys.
void read_own_metadata(onnx::ModelProto& proto, OnnxModel::Defaults& defaults) try {
  if (proto.producer != "Convolt") return;
  const auto json_at = [&](const char* key) {
    return nlohmann::json::parse(proto.metadata.at(key));
  };
  if (proto.metadata.contains("classes")) json_at("classes").get_to(defaults.class_names);
  if (proto.metadata.contains("crop")) json_at("crop").get_to(defaults.fit.crop);
  if (proto.metadata.contains("task")) defaults.task = proto.metadata.at("task");
  if (proto.metadata.contains("loss"))
    defaults.recipe.loss = proto.metadata.at("loss") == "bce" ? Loss::bce : Loss::mse;
  if (proto.metadata.contains("target_scale") && remove_rescaling(proto.graph)) {
    json_at("target_scale").at("mean").get_to(defaults.target_scale.mean);
    json_at("target_scale").at("std").get_to(defaults.target_scale.std);
  }
  if (proto.metadata.contains("ignore")) defaults.ignored = {json_at("ignore").get<std::int32_t>()};
  if (proto.metadata.contains("trained_on"))
    defaults.runs = read_runs(proto.metadata.at("trained_on"));
  for (TrainingRecord::Run& run : defaults.runs) run.listed = false;
  const bool takes_images = proto.metadata.contains("preprocessing");
  if (takes_images) {
    const nlohmann::json preprocessing = json_at("preprocessing");
    preprocessing.at("background").get_to(defaults.fit.background);
    defaults.fit.tile = preprocessing.value("tile", false);
    if (preprocessing.at("interpolation") == "bicubic")
      defaults.fit.interpolation = Interpolation::bicubic;
  }
  defaults.built_in = normalization_in(proto.graph);
  if (takes_images || defaults.built_in)
    defaults.normalization = {{0}, {1}};  // The graph does the rest.
} catch (const nlohmann::json::exception& error) {
  reject("its metadata is damaged: {}", printable(error.what()));
}

/// 0 unless the graph declares a lone row of scores for each example.
int declared_classes(const onnx::GraphProto& graph) {
  const Shape shape = graph.outputs[0].shape.value_or(Shape());
  const bool has_scores = graph.outputs.size() == 1 && shape.size() == 2;
  return has_scores && shape[1] > 1 && shape[1] <= limits::classes ? static_cast<int>(shape[1]) : 0;
}

void fit_head(Module& module, const OnnxModel::Choices& choices) {
  if (const std::optional<ArrayForm>& form = module.inputs[0].form; form && !form->has_batch)
    return;
  const int64_t own = module.shape(module.outputs[0].value)[0];
  const int64_t classes = choices.classes > 0 ? choices.classes : own;
  if (classes == own && !choices.resets_head) return;
  if (module.outputs.size() > 1)
    fail(ErrorCode::invalid_model, "its head can't be replaced, since it has several outputs");
  if (own == 1 && classes == 2 && !choices.resets_head && split_binary_head(module)) return;
  replace_head(module, classes);
}

}  // namespace

bool OnnxModel::has_extension(const std::filesystem::path& file) {
  return lower_case(file.extension().native()) == ".onnx";
}

OnnxModel::OnnxModel(const std::filesystem::path& file) : OnnxModel(onnx::load(file), file) {}

OnnxModel::OnnxModel(onnx::ModelProto proto, std::filesystem::path file)
    : file_(std::move(file)), proto_(std::move(proto)) {
  in_file(file_, [&] {
    defaults_ = {.input = onnx::example_of_first_input(graph()),
                 .classes = declared_classes(graph()),
                 .recipe = fine_tuning_recipe()};
    read_own_metadata(proto_, defaults_);
  });
  proto_.metadata.clear();
}

std::shared_ptr<const onnx::Imported> OnnxModel::imported(const Choices& choices) const {
  const std::lock_guard lock(mutex_);
  if (last_ != nullptr && choices == last_choices_) return last_;
  last_ = in_file(file_, [&] {
    onnx::Imported made = onnx::import_graph(proto_, choices.sizes, printable(file_.native()));
    fit_head(made.module, choices);
    for (Port& input : made.module.inputs) input.colours = choices.colours;
    return std::make_shared<const onnx::Imported>(std::move(made));
  });
  last_choices_ = choices;
  return last_;
}

std::shared_ptr<const OnnxModel> OnnxModel::without_last_activation() const {
  const std::set<std::string_view> activations{"LogSoftmax", "Sigmoid", "Softmax"};
  const std::set<std::string_view> moves{"Cast",    "Flatten",   "Identity",  "Reshape", "Resize",
                                         "Squeeze", "Transpose", "Unsqueeze", "Upsample"};
  onnx::ModelProto proto = proto_;
  std::vector<onnx::NodeProto>& nodes = proto.graph.nodes;
  std::string name = proto.graph.outputs[0].name;
  // Each step uses up a node, which also ends a cycle.
  for (std::size_t step = 0; step < nodes.size(); ++step) {
    const auto node = std::ranges::find_if(nodes, [&](const onnx::NodeProto& other) {
      return !other.inputs.empty() && !other.outputs.empty() && other.outputs[0] == name;
    });
    if (node == nodes.end()) break;
    if (activations.contains(node->op)) {
      node->op = "Identity";
      node->attributes.clear();
      const auto result = std::make_shared<OnnxModel>(std::move(proto), file_);
      result->defaults_ = defaults_;
      return result;
    }
    if (!moves.contains(node->op)) break;
    name = node->inputs[0];
  }
  return nullptr;
}

std::string OnnxModel::copy() const { return onnx::serialize(proto_); }

}  // namespace convolt
