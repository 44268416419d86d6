#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "frontends/yaml/layers.hpp"
#include "support/errors.hpp"

namespace convolt::test {

using Lines = std::vector<std::string>;

/// A model of these layers and blocks, whose text starts on line 1 of "net.yaml".
inline Model parse_net(const std::string& text) {
  return Model::parse(text + "\ninput: [3, 8, 8]\n", "net.yaml");
}

/// "NAME: TYPE(INPUT, ...)" for each layer.
inline Lines wiring(const Model& model) {
  const std::vector<Layer> layers = layers_of(model);
  Lines lines;
  for (const Layer& layer : layers) {
    std::string inputs;
    for (const Source input : layer.inputs) {
      inputs += inputs.empty() ? "" : ", ";
      inputs += input.layer == Source::model_input ? "input" : layers.at(input.layer).name;
    }
    lines.push_back(layer.name + ": " + std::string(layer.def->name) + "(" + inputs + ")");
  }
  return lines;
}

/// The wiring, with each layer's keys.
inline Lines dump(const Model& model) {
  const std::vector<Layer> layers = layers_of(model);
  Lines lines = wiring(model);
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += " " + to_string(layers[i].keys);
  return lines;
}

/// A faulty model file, and what the message about it must say.
struct Mistake {
  std::string text;
  std::string place;
  std::string message;
};

inline void expect_refused(const std::vector<Mistake>& mistakes) {
  for (const Mistake& mistake : mistakes) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {mistake.place, mistake.message}, [&] {
      layers_of(Model::parse(mistake.text, "net.yaml"));
    })) << mistake.text.substr(0, 300);
  }
}

}  // namespace convolt::test
