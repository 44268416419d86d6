// The layers `embedding` and `nce`, through a network.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "session/network_state.hpp"
#include "support/files.hpp"
#include "train/toy.hpp"

namespace convolt::test {
namespace {

using Floats = std::vector<float>;

Floats flat_values(const Tensor& tensor) {
  return {tensor.values().begin(), tensor.values().end()};
}

Model word_model(const std::vector<std::string>& changes = {}) {
  return Model::parse(R"(
input: [2]
classes: 40
layers:
  - embedding: {name: words, count: 40, features: 6}
  - flatten
  - linear: {name: hidden, features: 12}
  - tanh
  - nce: {name: head, features: classes, samples: 7, z: 3}
train: {epochs: 2, batch: 16, lr: 0.1, precision: f32, deterministic: true})")
      .set(changes);
}

/// Pairs of the first `words`, labelled with the successor of the second.
Examples word_pairs(int count, int words, uint32_t site = 0) {
  Examples examples{Tensor({count, 2}, DType::i64)};
  const Random random(1, RandomUse::filler, site);
  uint64_t place = 0;
  for (int64_t& word : examples.inputs.values<int64_t>()) {
    word = below(words, random.at(place++).word[0]);
    if (place % 2 == 0) examples.labels.push_back(static_cast<int>(word + 1) % words);
  }
  return examples;
}

class Tables : public NetworkOnDevice {
 protected:
  Network sharded(const Model& model) const {
    return Network(model, device(), {.tables = {{device(), 3}, {Device("cpu"), 4}, {device(), 1}}});
  }
};

TEST_P(Tables, GradientsMatchFiniteDifferences) {
  const Examples batch = word_pairs(9, 5);
  for (const char* noise : {"layers.head.shared=true", "layers.head.shared=false"}) {
    Network network = sharded(word_model({noise}));
    network.set_parameter("head.noise", uniform({40}, 1, 9, Random(2, RandomUse::filler)));
    const auto loss = [&] {
      network.forward(batch.inputs);
      Internals::state(network).training.edit_state(
          [](StepState& state) { state.draw = 0; });  // The same noise.
      return network.backward(batch.labels);
    };
    for (const char* name : {"words.weight", "hidden.weight", "head.weight", "head.bias"}) {
      loss();
      const Floats gradient = flat_values(network.gradient(name));
      const Tensor start = network.parameter(name);
      const Floats direction =
          flat_values(uniform(start.shape(), -1, 1, Random(3, RandomUse::filler)));
      const auto loss_at = [&](float distance) {
        Tensor moved = start.clone();
        for (int64_t i = 0; i < moved.size(); ++i) moved.values()[i] += distance * direction[i];
        network.set_parameter(name, moved);
        return loss();
      };
      const double slope = (loss_at(0.004F) - loss_at(-0.004F)) / 0.008;
      loss_at(0);
      EXPECT_GT(std::abs(slope), 0.01) << name;
      EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0),
                  slope, 2e-4)
          << name << " with " << noise;
    }
  }
}

TEST_P(Tables, NoiseFollowsItsCountsAndEntersTheLoss) {
  constexpr int draws = 4000;
  const Floats counts{900, 1, 50, 20, 29};
  // With these biases and no weights, every sample has the logit 1.
  Floats biases;
  for (const float count : counts) biases.push_back(1 + std::log(3 * draws * count / 1000));
  const double chance = 1 / (1 + std::exp(-1.0));
  for (const bool shared : {true, false}) {
    Model model({3}, 5);
    model.add("nce", {{"features", 5}, {"samples", draws}, {"shared", shared}, {"z", 3}});
    Network network = make(model.set({"train.precision=f32"}));
    EXPECT_NEAR(flat_values(network.parameter("0.bias"))[0], std::log(3.0 / 5), 1e-6);
    network.set_parameter("0.bias", Tensor::from(biases, {5}));
    network.set_parameter("0.noise", Tensor::from(counts, {5}));
    network.forward(Tensor({4, 3}));
    EXPECT_NEAR(network.backward({0, 0, 0, 0}), -std::log(chance) - draws * std::log(1 - chance),
                0.5);
    const Floats gradient = flat_values(network.gradient("0.bias"));
    for (int c = 0; c < 5; ++c) {
      const double found = (gradient[c] + (c == 0 ? 1 - chance : 0)) / chance / draws;
      const double share = counts[c] / 1000;
      EXPECT_NEAR(found, share, 4 * std::sqrt(share * (1 - share) / draws / (shared ? 1 : 4)));
    }
  }
}

TEST_P(Tables, OnlyRowsWithAGradientTakeTheOptimizersStep) {
  for (const bool adamw : {false, true}) {
    Network network = sharded(word_model({adamw ? "train.optimizer=adamw" : "train.momentum=0.5",
                                          "train.weight_decay=0.2", "train.clip_norm=0.3"}));
    std::map<std::string, std::vector<std::array<double, 2>>> buffers;
    for (int step = 1; step <= 3; ++step) {
      const Examples batch = word_pairs(8, 12, step);
      network.forward(batch.inputs);
      network.backward(batch.labels);
      std::map<std::string, std::pair<Floats, Floats>> before;
      double squares = 0;
      for (const ParameterInfo& info : network.parameters()) {
        if (!info.trainable) continue;
        before[info.name] = {flat_values(network.parameter(info.name)),
                             flat_values(network.gradient(info.name))};
        for (const float slope : before[info.name].second) squares += slope * slope;
      }
      ASSERT_GT(std::sqrt(squares), 0.3);
      network.update();

      for (const char* name : {"words.weight", "head.weight", "head.bias"}) {
        const auto& [weights, gradient] = before[name];
        const Floats found = flat_values(network.parameter(name));
        buffers[name].resize(found.size());
        EXPECT_GT(std::ranges::count(gradient, 0), 0);
        for (std::size_t i = 0; i < found.size(); ++i) {
          double weight = weights[i];
          const double slope = gradient[i] * 0.3 / std::sqrt(squares);
          auto& [first, second] = buffers[name][i];
          if (slope != 0 && adamw) {
            first = 0.9 * first + 0.1 * slope;
            second = 0.999 * second + 0.001 * slope * slope;
            const double root = std::sqrt(second / (1 - std::pow(0.999, step))) + 1e-8;
            weight -= 0.1 * (0.2 * weight + first / (1 - std::pow(0.9, step)) / root);
          } else if (slope != 0) {
            first = 0.5 * first + slope + 0.2 * weight;
            weight -= 0.1 * first;
          }
          ASSERT_NEAR(found[i], weight, 2e-6) << name << " " << i << " in step " << step;
        }
      }
    }
  }
}

TEST_P(Tables, AnOverflowInATableSkipsTheStep) {
  Network network =
      make(word_model({"train.loss_scale=8", "train.groups={match: hidden, frozen: true}"}));
  Tensor weight = network.parameter("head.weight");
  for (float& x : weight.values()) x *= 1e37F;
  network.set_parameter("head.weight", weight);
  Internals::state(network).training.edit_state([](StepState& state) { state.loss_scale = 1e30F; });
  const Floats before = all_weights(network);
  const Examples batch = word_pairs(8, 12);
  network.train_step(batch.inputs, batch.labels);
  EXPECT_EQ(network.status().skipped_steps, 1);
  EXPECT_EQ(all_weights(network), before);
}

TEST_P(Tables, ARunLearnsAndResumesUnderAnotherSplit) {
  const Model model = word_model({"train.optimizer=adamw", "train.lr=0.05", "train.epochs=4",
                                  "train.schedule=linear", "train.precision=auto"});
  const Dataset data{.train = word_pairs(500, 30), .test = word_pairs(100, 30, 1)};
  Network whole = make(model);
  EXPECT_GT(train(whole, data).test.accuracy, 0.95);
  const Floats noise = flat_values(whole.parameter("head.noise"));
  EXPECT_EQ(noise[7], 1 + std::ranges::count(data.train.labels, 7));

  const TempDir dir;
  Network first = sharded(model);
  train(first, data, {.folder = dir / "run", .max_steps = 45});
  Network second(model, device(), {.tables = {{Device("cpu")}}});
  train(second, data, {.folder = dir / "run", .resume = true});
  EXPECT_EQ(all_weights(second), all_weights(whole));
}

TEST_P(Tables, InferenceIsALinearLayerAndItsExactSoftmax) {
  // Two chunks, and enough classes for the device to count them.
  constexpr int classes = 4203;
  const auto model_with = [&](const char* head) {
    return Model({1024}).add(head, {{"features", classes}}).set({"train.precision=f32"});
  };
  Network network = sharded(model_with("nce"));
  network.set_parameter("0.bias", uniform({classes}, -1, 1, Random(1, RandomUse::filler)));
  Network twin = make(model_with("linear"));
  for (const char* name : {"0.weight", "0.bias"}) twin.set_parameter(name, network.parameter(name));

  Examples examples{uniform({3, 1024}, -2, 2, Random(2, RandomUse::filler))};
  const Tensor logits = twin.predict(examples.inputs);
  const auto best = best_classes(twin.model(), logits, 6);
  examples.labels = {best[0][0].label, best[1][4].label, best[2][5].label};
  const double loss =
      -std::log(best[0][0].probability * best[1][4].probability * best[2][5].probability) / 3;
  const ClassReport report = evaluate_by_class(network, examples, 2);
  EXPECT_NEAR(report.overall.loss, loss, 1e-5);
  EXPECT_DOUBLE_EQ(report.overall.accuracy, 1.0 / 3);
  EXPECT_DOUBLE_EQ(report.overall.top5_accuracy, 2.0 / 3);
  EXPECT_EQ(report.classes[examples.labels[2]].guesses.count(best[2][0].label), 1U);
  ASSERT_EQ(report.mistakes.size(), 2U);
  const double surest = std::max(best[1][0].probability, best[2][0].probability);
  EXPECT_NEAR(report.mistakes[0].probability / surest, 1, 1e-4);
}

INSTANTIATE_TEST_SUITE_P(On, Tables, testing::Values("cpu", "cuda"), by_device);

TEST(TableMistakes, AreRefused) {
  const Device cpu("cpu");
  const auto refused_model = [&](const std::string& change, std::string_view message) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {message},
                           [&] { Network(word_model({change}), cpu); }));
  };
  refused_model("train.accumulate=2", "leave 'accumulate' out");
  refused_model("train.label_smoothing=0.1", "has a loss of its own");
  refused_model("train.augment.flip=true", "can't be augmented");
  refused_model("layers.hidden.from=input", "only an embedding can read");
  refused_model("layers=[nce: {features: 3}, relu]", "has to be the last");

  Network network(word_model(), cpu);
  const Floats before = all_weights(network);
  const auto refused = [](std::string_view message, const std::function<void()>& action) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {message}, action));
  };
  refused("example 1 has the index 40", [&] {
    network.predict(Tensor::from<int32_t>({0, 1, 40, 2}, {2, 2}));
  });
  refused("index 4294967296", [&] {
    network.predict(Tensor::from<int64_t>({0, 1L << 32}, {1, 2}));
  });
  refused("index 0.5", [&] { network.predict(Tensor::from<float>({0.5, 1}, {1, 2})); });
  refused("count 0 for class 0", [&] { network.set_parameter("head.noise", Tensor({40})); });
  refused("only between a backward pass", [&] { network.update(); });
  const Tensor logits = network.forward(Tensor({1, 2}));
  refused("its own loss", [&] { network.backward_from(logits); });
  network.backward({1});
  refused("have no gradient", [&] { network.input_gradient(); });
  refused("can't be set", [&] { network.set_gradient("head.bias", Tensor({40})); });
  refused("at most 8",
          [&] { Network(word_model(), cpu, {.tables = std::vector(9, TableShard{cpu})}); });
  EXPECT_EQ(all_weights(network), before);
}

}  // namespace
}  // namespace convolt::test
