// What a Model says about the weights that it brings.

#include <set>

#include "convolt/run_files.hpp"
#include "data/class_order.hpp"
#include "data/provenance.hpp"
#include "formats/file.hpp"
#include "formats/text_encoding.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/base.hpp"
#include "frontends/yaml/module_of.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

std::vector<std::string> untrained_before(const Module& module, const ValueIds& results) {
  Graph graph = module.graph;
  prune(graph, results);
  std::set<std::string> read;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != no_value) read.insert(graph.values[input].binding);
    }
  }
  std::vector<std::string> layers;
  for (const ParameterDef& def : module.parameters) {
    if (!def.stored && read.contains(def.name) && (layers.empty() || layers.back() != def.layer))
      layers.push_back(def.layer);
  }
  return layers;
}

bool is_base_of_a_run(const std::filesystem::path& file) {
  std::error_code ignored;
  return file.filename() == run_file::base &&
         std::filesystem::exists(file.parent_path() / run_file::model, ignored);
}

}  // namespace

Model& Model::reset_head() {
  Provenance provenance = provenance_of(*this);
  provenance.gets_fresh_head = true;
  set_provenance(*this, std::move(provenance));
  return *this;
}

std::vector<std::string> Model::untrained_layers() const {
  const std::shared_ptr<const Module> module = module_of(*this);
  return untrained_before(*module, module->output_values());
}

void Model::expect_weights(std::string_view layer) const {
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::invalid_argument, "{} {}", printable(origin_), reason);
  };
  const bool is_as_imported = base_ != nullptr && pretrained_ == nullptr;
  if (is_as_imported && is_base_of_a_run(base_->file()))
    refuse("holds only the weights from before training; give its run folder instead");
  const std::shared_ptr<const Module> module = module_of(*this);
  if (!untrained_before(*module,
                        layer.empty() ? module->output_values() : ValueIds{module->find(layer)})
           .empty()) {
    refuse(has_weights() ? fmt::format("has no trained head for {} classes; train it on them first",
                                       class_count())
                         : "holds no weights; give a run folder, or add --weights FILE");
  }
  in_file(origin_, [&] { check_renaming(provenance_of(*this).classes, class_names_); });
  if (!is_as_imported) return;
  if (const std::string& node = import_base(*this)->training_node; !node.empty()) {
    refuse(
        fmt::format("was exported in training mode, as its {} shows, so it can only be trained; to "
                    "predict, export it in evaluation mode",
                    node));
  }
}

}  // namespace convolt
