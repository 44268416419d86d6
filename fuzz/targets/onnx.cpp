#include "formats/onnx/proto.hpp"

#include "formats/bytes.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "passes/lower.hpp"
#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  const auto none = [](const std::string&, std::uint64_t, std::uint64_t) -> std::string_view {
    reject("there is no external data");
  };
  const OnnxModel model(onnx::parse(bytes, none), "model.onnx");
  const std::string copy = model.copy();
  require(OnnxModel(onnx::parse(copy, none), "copy.onnx").copy() == copy,
          "a copy reads back the same");

  const auto imported = model.imported({.classes = bytes.size() % 2 == 0 ? 0 : 3});
  for (const ParameterDef& def : imported->module.parameters)
    require(!def.stored || def.stored().shape() == def.type.shape, "weights have their shapes");
  can_train_at(imported->module, 2);
}
