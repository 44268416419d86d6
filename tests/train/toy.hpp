#pragma once

#include <gtest/gtest.h>

#include <random>

#include "convolt/training.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {

/// Noise in four features, with the one that the label names raised: three classes, easy to learn.
inline Examples toy_examples(int count, unsigned seed) {
  std::mt19937 random(seed);
  Examples examples{Tensor({count, 4})};
  for (float& value : examples.inputs.values()) value = static_cast<float>(random() % 100) / 100;
  for (int i = 0; i < count; ++i) {
    examples.labels.push_back(static_cast<int>(random() % 3));
    examples.inputs.values()[4 * i + examples.labels.back()] += 2;
  }
  return examples;
}

/// At the toy model's batch of 8, an epoch is three full steps and one of 5 examples.
inline Dataset toy_data(int train_examples = 29) {
  return {.train = toy_examples(train_examples, 1),
          .test = toy_examples(20, 2),
          .classes = {"a", "b", "c"}};
}

/// Layer 1 is there to be replaced.
inline Model toy_model(const std::vector<std::string>& changes = {}) {
  return Model::parse(R"(
input: [4]
classes: 3
layers: [linear: {features: 8}, relu, linear: {features: classes}]
train: {epochs: 3, batch: 8, lr: 0.1, momentum: 0.5, schedule: linear, precision: f32,
        deterministic: true})")
      .set(changes);
}

inline std::vector<float> all_weights(Network& network) {
  std::vector<float> all;
  for (const ParameterInfo& info : network.parameters()) {
    const Tensor values = network.parameter(info.name);
    all.insert(all.end(), values.values().begin(), values.values().end());
  }
  return all;
}

class NetworkOnDevice : public DeviceTest {
 protected:
  Network make(const Model& model) const { return Network(model, device()); }
};

}  // namespace convolt::test
