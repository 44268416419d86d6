// From a model file to a Module: inputs, outputs, layers with several outputs, shared parameters.

#include "frontends/dump.hpp"
#include "frontends/yaml/module_of.hpp"

namespace convolt::test {
namespace {

Lines parameters_of(const std::string& text) {
  const auto module = module_of(parse_net(text));
  Lines names;
  for (const ParameterDef& def : module->parameters) names.push_back(def.name);
  return names;
}

TEST(Module, HasTheShapesOfItsOutputsInTheirOrder) {
  const Model model = Model::parse(R"(
inputs: {image: [6, 4, 2], age: [1]}
layers:
  - split: {name: s, sizes: [2, 4]}
  - permute: {name: turned, from: s.1, order: [0, 3, 1, 2]}
  - reshape: {name: rows, shape: [-1, 8]}
  - mul: {name: aged, from: [s.0, age]}
outputs: [rows, aged, turned, s.0])");
  for (const Model& read : {model, Model::parse(model.to_yaml())}) {
    const auto module = module_of(read);
    Lines found;
    for (const Port& port : module->outputs)
      found.push_back(port.name + " " + to_string(module->shape(port.value)));
    EXPECT_EQ(found, (Lines{"rows 4x8", "aged 2x4x2", "turned 2x4x4", "s.0 2x4x2"}));
  }
  EXPECT_EQ(module_of(Model(model).set({"inputs.image=[6, 2, 2]"}))->shape(0), (Shape{6, 2, 2}));
}

TEST(Module, SharesTheParametersOfLayersBlocksAndRepeats) {
  const std::string block =
      "blocks: {b: {layers: [conv: {channels: 3, kernel: 1, bias: false}]}}\n";
  EXPECT_EQ(parameters_of(block + "layers: [b: {name: x}, b: {share: x, repeat: 3}]"),
            Lines{"x.0.weight"});
  EXPECT_EQ(
      parameters_of(
          block +
          "layers: [b: {name: x, repeat: 2}, b: {name: y, share: x, repeat: 2}, b: {share: y.1}]"),
      (Lines{"x.0.0.weight", "x.1.0.weight"}));
  // A block's own parameter of that name is just that.
  EXPECT_EQ(parameters_of("blocks: {b: {params: {share}, layers: [scale: {factor: share}, "
                          "batch_norm]}}\nlayers: [b: {share: 2}, b: {share: 3}]")
                .size(),
            8U);
}

TEST(Module, NamesTheLineOfAMistake) {
  const std::string two = "inputs: {a: [4], b: [4]}\n";
  const std::string one = "input: [4, 6]\n";
  for (const Mistake& mistake : std::vector<Mistake>{
           {two + "input: [4]\nlayers: [relu]", ":2", "either 'input' or 'inputs'"},
           {"inputs: [4]\nlayers: [relu]", ":1", "names with their shapes"},
           {"inputs: {a}\nlayers: [relu]", ":1", "a shape"},
           {"inputs: {a/b: [4]}\nlayers: [relu]", ":1", "use letters"},
           {two + "layers: [relu: {from: input}]", ":2", "no layer above is called 'input'"},
           {two + "layers: [relu: {name: b}]", ":2", "taken by the input"},
           {two + "layers: [relu]\ndata: {mean: 0.5}", ":3", "lone input"},
           {two + "layers: [relu: {name: c}]\noutputs: [d]", ":3", "no layer above is called 'd'"},
           {two + "layers: [relu: {name: c}]\noutputs: [c, c]", ":3", "two of the outputs"},
           {two + "layers: [relu: {name: c}]\noutputs: {a: c}", ":3", "name of an input"},
           {two + "layers: [relu: {name: c}]\noutputs: {../c: c}", ":3", "use letters"},
           {one + "layers: [split]", ":2", "either 'sizes' or 'parts'"},
           {one + "layers: [split: {parts: 2}]", ":2", "outputs: [0.0, 0.1]"},
           {one + "layers: [split: {name: s, parts: 2}, relu]", ":2", "such as 's.0'"},
           {one + "layers: [split: {name: s, parts: 3}, relu: {from: s.0}]", ":2", "3 equal parts"},
           {one + "layers: [split: {sizes: [3]}]", ":2", "add up to 3"},
           {one + "layers: [split: {sizes: [1], axis: 0}]", ":2", "0 is the batch"},
           {one + "layers: [flatten: {name: f}, concat: {from: [f, input]}]", ":2", "differ only"},
           {"input: [3, 5, 4]\nlayers: [max_pool: {kernel: 2}, upsample: {name: a}, concat: {from: "
            "[a, input]}]",
            ":2", "multiples of"},
           {"input: [8, 8, 3]\nlayers: [max_pool: {kernel: 4}]", ":2", "as in [3, 8, 8]"},
           {one + "layers: [reshape: {shape: [5, -1]}]", ":2", "24 values"},
           {one + "layers: [reshape: {shape: [-1, -1]}]", ":2", "one may be -1"},
           {one + "layers: [permute: {order: [1, 0, 2]}]", ":2", "start with 0"},
           {one + "layers: [permute: {order: [0, 1]}]", ":2", "axes 1 to 2"},
           {one + "layers: [batch_norm: {share: x}]", ":2", "no layer above is called 'x'"},
           {one + "layers: [relu: {name: x}, batch_norm: {share: x}]", ":2", "no such parameter"},
           {one + "layers: [batch_norm: {name: x}, flatten, batch_norm: {share: x}]", ":2",
            "which is 4; expected 24"},
           {one + "layers: [batch_norm: {name: x}, group_norm: {share: x, groups: 2}]", ":2",
            "another kind"},
       }) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"net.yaml" + mistake.place, mistake.message},
                           [&] { module_of(Model::parse(mistake.text, "net.yaml")); }))
        << mistake.text;
  }
}

}  // namespace
}  // namespace convolt::test
