#include <random>

#include "frontends/dump.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

const std::string example = R"(input: [3, 32, 32]  # channels first
classes: 7
layers:
  - conv: {channels: 32, kernel: 3, padding: 1}
  - relu
  - flatten
  - dropout: {p: 0.25}
  - linear: {features: classes}
data: {mean: [0.49, 0.48, 0.45], std: 0.25}
train:
  epochs: 3
  lr: 1e-3
  schedule: cosine
  augment: {flip: true}
)";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(ModelFile, ReadsEverySection) {
  const Model model = Model::parse(example, "net.yaml");
  EXPECT_EQ(model.input(), (Shape{3, 32, 32}));
  EXPECT_EQ(model.class_count(), 7);
  EXPECT_EQ(model.normalization().mean, (std::vector{0.49, 0.48, 0.45}));
  EXPECT_EQ(model.normalization().std, std::vector{0.25});
  EXPECT_EQ(model.recipe().epochs, 3);
  EXPECT_EQ(model.recipe().batch, 128);
  EXPECT_EQ(model.recipe().lr, 0.001);
  EXPECT_EQ(model.recipe().schedule, Schedule::cosine);
  EXPECT_TRUE(model.recipe().augment.flip);
  const std::string conv =
      "0: conv(input) bias=true channels=32 dilation=[1] groups=1 kernel=[3] padding=[1] "
      "stride=[1]";
  EXPECT_EQ(dump(model), (Lines{conv, "1: relu(0) ", "2: flatten(1) ", "3: dropout(2) p=0.25",
                                "4: linear(3) bias=true features=7 per_position=false"}));
  EXPECT_EQ(layers_of(model)[3].origin, "net.yaml:7");
}

TEST(ModelFile, ReadsEachFormOfPadding) {
  const auto padding = [](const std::string& value) {
    const Model model = parse_net("layers: [max_pool: {kernel: 5, padding: " + value + "}]");
    return *layers_of(model)[0].keys.find("padding");
  };
  EXPECT_EQ(padding("same"), KeyValue("same"));
  EXPECT_EQ(padding("2"), KeyValue(Ints{2}));
  EXPECT_EQ(padding("[1, 2]"), KeyValue(Ints{1, 1, 2, 2}));
  EXPECT_EQ(padding("[[0, 1], [2, 3]]"), KeyValue(Ints{0, 1, 2, 3}));
  EXPECT_EQ(padding("[[1, 2]]"), KeyValue(Ints{1, 2}));
}

TEST(ModelFile, WiresLayersByNameAndPosition) {
  const Model model = parse_net(R"(layers:
  - relu: {name: stem}
  - tanh:
  - sigmoid: {from: input}
  - add: {from: [stem, 1, 2]})");
  EXPECT_EQ(wiring(model), (Lines{"stem: relu(input)", "1: tanh(stem)", "2: sigmoid(input)",
                                  "3: add(stem, 1, 2)"}));
}

TEST(ModelFile, ReadsOptimizersGroupsAndViews) {
  const Model model = parse_net(R"(layers: [relu]
train: {optimizer: adamw, betas: [0.8, 0.95], eps: 1e-6, clip_norm: 2, accumulate: 3, init: he,
        class_weights: [1, 2], evaluate_every: 0, test_augment: {flip: true, shift: 4},
        augment: {flip: alternate, resized_crop: [0.25, 0.5]},
        groups: [{match: ['*.bias', '0'], kind: norm_bias, frozen: false, init: zeros, lr: 3,
                  optimizer: muon, momentum: 0.7, nesterov: true, weight_decay: 0.125,
                  schedule: cosine, epochs: 5}, {}]})");
  for (const Model& read : {model, Model::parse(model.to_yaml())}) {
    const Recipe& r = read.recipe();
    ASSERT_EQ(r.groups.size(), 2);
    const ParameterGroup& g = r.groups[0];
    const CropArea area = r.augment.resized_crop.value_or(CropArea());
    EXPECT_EQ(
        (std::vector<std::optional<double>>{r.beta1, r.beta2, r.eps, r.clip_norm, area.min,
                                            area.max, g.lr, g.momentum, g.weight_decay,
                                            r.groups[1].lr}),
        (std::vector<std::optional<double>>{0.8, 0.95, 1e-6, 2, 0.25, 0.5, 3, 0.7, 0.125, {}}));
    EXPECT_EQ(
        (std::vector{r.accumulate, r.evaluate_every, r.test_augment.shift, g.epochs.value_or(0)}),
        (std::vector{3, 0, 4, 5}));
    EXPECT_EQ(r.class_weights, (std::vector<double>{1, 2}));
    EXPECT_EQ(g.match, (std::vector<std::string>{"*.bias", "0"}));
    EXPECT_EQ(g.kind, std::vector{ParameterKind::norm_bias});
    EXPECT_TRUE(r.optimizer == Optimizer::adamw && r.init == Initialization::he);
    EXPECT_TRUE(r.augment.flip && r.augment.alternate && r.test_augment.flip);
    EXPECT_TRUE(g.frozen == false && g.nesterov == true && g.init == Initialization::zeros);
    EXPECT_TRUE(g.optimizer == Optimizer::muon && g.schedule == Schedule::cosine);
  }
}

TEST(ModelFile, ReadsEveryKeyOfTheRecipe) {
  const Model model = parse_net(R"(layers: [relu]
train: {epochs: 2, batch: 1, lr: .5, seed: 18446744073709551615, optimizer: sgd, momentum: 0.8,
        nesterov: yes, weight_decay: 5E-4, loss: cross_entropy, label_smoothing: 0.1,
        schedule: step, warmup: 0.25, gamma: 0.2, milestones: [3, 5], shuffle: False,
        augment: {shift: 4, cutout: 8}, precision: bf16, deterministic: true,
        loss_scale: {initial: 1024, grow_every: 9, shrink_after: 2, growth: 4, backoff: 0.25,
                     min: 8}})");
  for (const Model& read : {model, Model::parse(model.to_yaml())}) {
    const Recipe& r = read.recipe();
    const LossScaling s = r.loss_scale.value_or(LossScaling());
    EXPECT_EQ((std::vector{r.epochs, r.batch, r.augment.shift, r.augment.cutout, s.grow_every,
                           s.shrink_after}),
              (std::vector{2, 1, 4, 8, 9, 2}));
    EXPECT_EQ((std::vector{r.lr, r.momentum, r.weight_decay, r.label_smoothing, r.warmup, r.gamma,
                           s.initial, s.growth, s.backoff, s.min}),
              (std::vector<double>{0.5, 0.8, 5e-4, 0.1, 0.25, 0.2, 1024, 4, 0.25, 8}));
    EXPECT_EQ(r.seed, UINT64_MAX);
    EXPECT_EQ(r.milestones, (std::vector{3, 5}));
    EXPECT_EQ(r.schedule, Schedule::step);
    EXPECT_EQ(r.precision, Precision::bf16);
    EXPECT_TRUE(r.nesterov && r.deterministic && !r.shuffle && !r.augment.flip);
  }
}

TEST(ModelFile, ANumberFixesTheLossScale) {
  const Model model = parse_net("layers: [relu]\ntrain: {loss_scale: 128}");
  const LossScaling scaling = model.recipe().loss_scale.value_or(LossScaling());
  EXPECT_EQ(scaling.initial, 128);
  EXPECT_EQ(scaling.growth, 1);
  EXPECT_EQ(scaling.backoff, 1);
}

TEST(ModelFile, ReadsFilesAsEditorsSaveThem) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : replaced(example, "\n", "\r\n")) utf16 += std::string{c, '\0'};
  const std::string json = replaced(R"({
>"input": [3, 32, 32], "classes": 7,
>"layers": [{"conv": {"channels": 32, "kernel": 3, "padding": 1}}, "relu", "flatten",
>>{"dropout": {"p": 0.25}}, {"linear": {"features": "classes"}}],
>"data": {"mean": [0.49, 0.48, 0.45], "std": 0.25},
>"train": {"epochs":3, "lr":0.001, "schedule":"cosine", "augment":{"flip":true}}
})",
                                    ">", "\t");
  const Model expected = Model::parse(example);
  for (const std::string& text :
       {"\xEF\xBB\xBF" + example, replaced(example, "\n", "\r\n"), replaced(example, "\n", "\r"),
        utf16, json, "---\n" + example + "...\n", "# caf\xE9\n" + example}) {
    const Model model = Model::parse(text);
    EXPECT_EQ(dump(model), dump(expected)) << text;
    EXPECT_EQ(model.to_yaml(), expected.to_yaml());
  }
}

TEST(ModelFile, ReadsJsonsEscapes) {
  const Model model = Model::parse(
      R"({"layers": ["relu"], "classes": ["caf\u00e9", "\ud83d\ude00", "\\ud83d\\ude00", "a\/b"]})");
  EXPECT_EQ(model.class_names(), (Lines{"café", "😀", R"(\ud83d\ude00)", "a/b"}));
}

TEST(ModelFile, QuotedNumbersAreNumbersWhereNumbersBelong) {
  EXPECT_EQ(dump(parse_net("layers: [dropout: {p: '0.25'}, max_pool: {kernel: ['3', 2.0]}]")),
            dump(parse_net("layers: [dropout: {p: 2.5e-1}, max_pool: {kernel: [3, 2]}]")));
}

TEST(ModelFile, ExpandsAliasesAndMerges) {
  const Model model = parse_net(R"(layers:
  - conv: &wide {channels: 8, kernel: 3}
  - conv: *wide
  - conv: {<<: *wide, kernel: 1})");
  const std::vector<Layer> layers = layers_of(model);
  EXPECT_EQ(to_string(layers[1].keys), to_string(layers[0].keys));
  EXPECT_EQ(layers[2].keys.integer("channels"), 8);
  EXPECT_EQ(layers[2].keys.integers("kernel"), Ints{1});
}

TEST(ModelFile, NamesTheLineAndTheCauseOfAMistake) {
  const std::string relu = "layers: [relu]\n";
  expect_refused({
      {"", "net.yaml:1", "needs 'layers'"},
      {"- relu", "net.yaml:1", "a model file takes keys"},
      {"layer: [relu]", "net.yaml:1", "did you mean 'layers'?"},
      {"layers: relu", "net.yaml:1", "must be a list of layers"},
      {"layers:\n- relu\n- Conv2d: {kernel: 3}", "net.yaml:3", "did you mean 'conv'?"},
      {"layers:\n- conv:\n    channels: 1\n    kernal: 3", "net.yaml:4", "did you mean 'kernel'?"},
      {"layers:\n- conv: {kernel: 3}", "net.yaml:2", "conv needs the key 'channels'"},
      {"layers:\n- conv:\n  kernel: 3", "net.yaml:3", "indent a layer's keys further"},
      {"layers:\n- dropout: 0.5", "net.yaml:2", "as in {p: ...}"},
      {"layers:\n- dropout: {p:0.5}", "net.yaml:2", "a colon and a space"},
      {"layers:\n- dropout: {p: 1.5}", "net.yaml:2", "a number from 0 to 1, but found '1.5'"},
      {"layers:\n- dropout: {p: .nan}", "net.yaml:2", "a number from 0 to 1"},
      {"layers:\n- linear: {features: 2.5}", "net.yaml:2", "a whole number of at least 1"},
      {"layers:\n- linear: {features: 1e30}", "net.yaml:2", "from 1 to 2147483647"},
      {"layers:\n- linear: {features: clases}", "net.yaml:2", "did you mean 'classes'?"},
      {"layers:\n- linear: {features: classes}", "net.yaml:2", "needs the number of classes"},
      {"layers:\n- linear: {features: 2, bias: 0}", "net.yaml:2", "true or false"},
      {"layers:\n- max_pool: {kernel: 2, nan: ignor}", "net.yaml:2", "did you mean 'ignore'?"},
      {"layers:\n- max_pool: {kernel: 2, padding: valid}", "net.yaml:2", "'same', a whole"},
      {"layers:\n- max_pool: {kernel: []}", "net.yaml:2", "one for each spatial axis"},
      {"layers:\n- relu: {name: stem}\n- tanh: {from: stme}", "net.yaml:3", "mean 'stem'?"},
      {"layers:\n- relu: {name: a}\n- tanh: {name: a}", "net.yaml:3", "layer at net.yaml:2"},
      {"layers:\n- relu: {name: input}", "net.yaml:2", "can't be called 'input'"},
      {"layers:\n- add", "net.yaml:2", "add joins two or more layers"},
      {"layers:\n- relu: {from: [input, input]}", "net.yaml:2", "relu reads one layer"},
      {"layers:\n- relu: {name: a\n- tanh", "net.yaml:", "a '{' isn't closed"},
      {"layers:\n\t- relu", "net.yaml:2", "indented with a tab"},
      {"layers:\xC2\xA0\n  - relu", "net.yaml:1", "no-break space"},
      {"layers\xC2\xA0: [relu]", "net.yaml:1", "no-break space"},
      {"layers:\n  -\xC2\xA0relu", "net.yaml:2", "no-break space"},
      {"layers:\n\xC2\xA0- relu", "net.yaml:2", "no-break space"},
      {"```yaml\nlayers: [relu]\n```", "net.yaml:1", "Markdown fence"},
      {"{\n  // a net\n  \"layers\": [\"relu\"]}", "net.yaml:2", "a comment starts with '#'"},
      {"layers:\n- dropout: {p: n/a}", "net.yaml:2", "can't work out 'n/a'"},
      {"layers:\n- dropout: {p: 0,05}", "net.yaml:2", "a comma in '0,05'"},
      {relu, "net.yaml", "the shape of the input isn't known"},
      {relu + "layers: [tanh]", "net.yaml:2", "duplicate key 'layers'"},
      {relu + "---\nlayers: [tanh]", "net.yaml:3", "expected the end of the file"},
      {relu + "input: 3x32x32", "net.yaml:2", "such as [3, 32, 32]"},
      {relu + "classes: [a, b, a]", "net.yaml:2", "'a' is listed twice"},
      {relu + "data: {std: 0}", "net.yaml:2", "a number above 0"},
      {relu + "data: {mean: [0,49]}", "net.yaml:2", "decimal comma"},
      {relu + "data: {mean: [0.1, 0.2]}\ninput: [3, 8, 8]", "net.yaml:2", "for each channel"},
      {relu + "train:\n  lr: 0,05", "net.yaml:3", "write a decimal point"},
      {relu + "train:\n  lr:", "net.yaml:3", "but found nothing"},
      {relu + "train: {epoch: 1}", "net.yaml:2", "did you mean 'epochs'?"},
      {relu + "train: {seed: -1}", "net.yaml:2", "from 0 to 2^64 - 1"},
      {relu + "train: {nesterov: true}", "net.yaml:2", "needs a 'momentum'"},
      {relu + "train: {optimizer: adam}", "net.yaml:2", "adamw"},
      {relu + "train: {betas: [0.9, 1]}", "net.yaml:2", "two numbers below 1"},
      {relu + "train: {loss: mse, class_weights: [1]}", "net.yaml:2",
       "needs the loss cross_entropy"},
      {relu + "train: {lr: 0, groups: {lr: 1}}", "net.yaml:2", "'frozen: true'"},
      {relu + "train:\n  groups:\n    - {froze: true}", "net.yaml:4", "did you mean 'frozen'"},
      {relu + "train: {init: whiten}", "net.yaml:2", "only in a group"},
      {relu + "train: {augment: {flip: often}}", "net.yaml:2", "true, false or alternate"},
      {relu + "data: {mean: [125, 123, 114]}", "net.yaml:2", "by 255"},
      {relu + "train: {schedule: step}", "net.yaml:2", "'milestones'"},
      {relu + "train: {augment: {resized_crop: [1, 0.5]}}", "net.yaml:2", "the least and the most"},
      {std::string("\x89PNG\0\0\0\1\2", 9), "net.yaml", "is it a model file? Images go after"},
  });
}

TEST(ModelFile, RefusesWhatPassesALimit) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    const std::string name = "a" + std::to_string(i);
    bomb += replaced("N: &N [", "N", name) + repeated("*a" + std::to_string(i - 1) + ",", 10);
    bomb += "]\n";
  }
  expect_refused({
      {bomb, "net.yaml:5", "limit of 200000 values"},
      {"layers: " + repeated("[", 600'000), "net.yaml:1", "limit of 500000"},
      {"layers: &a [&b [&c [&d [" + repeated("x,", 41'000) + "]]]]", "net.yaml:1", "200000 values"},
      {"layers: &self [*self]", "net.yaml:1", "inside its own anchor"},
      {"layers: " + repeated("[", 100) + repeated("]", 100), "net.yaml:1", "limit of 32"},
      {"layers: [relu: {name: " + repeated("a", 201) + "}]", "net.yaml:1", "limit of 200"},
      {"layers: [relu]\ninput: [65536, 65536]", "net.yaml:2", "limit of 1073741824"},
      {std::string(5 << 20, '#'), "net.yaml", "limit of 4.0 MiB"},
  });
}

TEST(ModelFile, ADamagedFileIsRefusedOrWritesBackTheSame) {
  const std::string intact = Model::load(source_dir() / "models/resnet18.yaml").to_yaml();
  const std::string_view alphabet = "{}[]:,-*&!|>'\"#\n\t 0.9e(/=";
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string text = intact;
    text.replace(random() % text.size(), random() % 3, 1, alphabet[random() % alphabet.size()]);
    std::string written;
    try {
      written = Model::parse(text).to_yaml();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::invalid_model) << error.what();
      continue;
    }
    ++accepted;
    EXPECT_EQ(Model::parse(written).to_yaml(), written) << text;
  }
  EXPECT_GT(accepted, 0);
}

TEST(ModelFile, ClassNamesStayText) {
  const Lines names{"no",   "1e3", "null", "~",  "y", "007", "a: b",  "#1",          "=SUM(A1)",
                    "it's", " x ", "\"",   "\\", "[", "猫",  "tab\t", "line\nbreak", "2024-01-02"};
  Model model = parse_net("layers: [relu]");
  const std::string text = model.set_class_names(names).to_yaml();
  EXPECT_EQ(Model::parse(text).class_names(), names);
  for (const char* name : {"\"no\"", "\"1e3\"", "\"y\"", "\"007\"", "\"2024-01-02\""}) {
    EXPECT_NE(text.find(name), std::string::npos) << name;
  }
  EXPECT_EQ(parse_net("layers: [relu]\nclasses: [no, 1e3]").class_names(), (Lines{"no", "1e3"}));
}

TEST(ModelFile, LoadsAFileOrARunFolder) {
  const TempDir folder;
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"a run folder with a model.yaml"},
                         [&] { Model::load(folder.path()); }));
  const std::filesystem::path file = folder.write("model.yaml", example);
  EXPECT_EQ(Model::load(file).class_count(), 7);
  EXPECT_EQ(Model::load(folder.path()).origin(), file);
}

}  // namespace
}  // namespace convolt::test
