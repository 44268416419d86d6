// Learns to predict the next word of a text from the few before it, with an NCE head over a large
// vocabulary, and prints the true perplexity on held-out text. With --softmax the head is a full
// softmax instead. Each KEY=VALUE changes the model below, as `convolt train --set` does.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <convolt/convolt.hpp>
#include <fstream>
#include <iostream>
#include <numeric>
#include <unordered_map>

namespace {

constexpr const char* body = R"(
input: [5]
layers:
  - embedding: {name: words, count: classes, features: 128}
  - flatten
  - linear: {features: 1024}
  - gelu
  - dropout: {p: 0.1}
  - linear: {name: summary, features: 256}
train:
  epochs: 2
  batch: 2048
  optimizer: adamw
  lr: 0.002
  schedule: linear
  warmup: 0.02
  groups: {match: words, lr: 0.02}
)";

// With the unknown word, a multiple of 8, which a full softmax needs for tensor cores.
constexpr std::size_t most_words = 59'999;

/// A word is a run of letters. Words are numbered from 1 by falling frequency, and all beyond
/// `most_words` are 0.
std::vector<int> read_words(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::invalid_argument("can't read " + path);
  std::unordered_map<std::string, int> seen;
  std::vector<int> text;
  std::string word;
  for (int c = 0; c != EOF;) {
    c = file.get();
    if (c >= 128 || std::isalpha(c) != 0) {
      word += static_cast<char>(std::tolower(c));
    } else if (!word.empty()) {
      text.push_back(seen.try_emplace(word, seen.size()).first->second);
      word.clear();
    }
  }
  std::vector<int> counts(seen.size());
  for (const int id : text) ++counts[id];
  std::vector<int> by_count(seen.size());
  std::iota(by_count.begin(), by_count.end(), 0);
  std::ranges::stable_sort(by_count, [&](int a, int b) { return counts[a] > counts[b]; });
  std::vector<int> numbers(seen.size());
  for (std::size_t i = 0; i < std::min(most_words, seen.size()); ++i) {
    numbers[by_count[i]] = static_cast<int>(i) + 1;
  }
  for (int& id : text) id = numbers[id];
  return text;
}

/// Every twentieth passage of a hundred words is held out.
convolt::Examples examples_of(const std::vector<int>& text, std::int64_t context, bool held_out) {
  convolt::Examples examples;
  std::vector<int> inputs;
  for (std::int64_t i = context; i < std::ssize(text); ++i) {
    if ((i / 100 % 20 == 1) != held_out) continue;
    inputs.insert(inputs.end(), &text[i - context], &text[i]);
    examples.labels.push_back(text[i]);
  }
  examples.inputs = convolt::Tensor::from(inputs, {std::ssize(examples.labels), context});
  return examples;
}

/// The log of each word's share of the labels, with one more of each.
std::vector<float> unigram(const std::vector<int>& labels, int words) {
  std::vector<int> counts(words, 1);
  for (const int label : labels) ++counts[label];
  const auto total = static_cast<double>(labels.size() + counts.size());
  std::vector<float> logs(words);
  std::ranges::transform(counts, logs.begin(), [&](int count) { return std::log(count / total); });
  return logs;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: word_model TEXT [--softmax] [KEY=VALUE...]");
  std::vector<std::string> changes(argv + 2, argv + argc);
  const bool softmax = std::erase(changes, "--softmax") > 0;
  const std::vector<int> text = read_words(argv[1]);
  if (text.size() < 200) throw std::invalid_argument("the text has fewer than 200 words");
  const int words = *std::ranges::max_element(text) + 1;

  convolt::Model model = convolt::Model::parse(body).set_class_count(words);
  convolt::Settings head{{"name", "head"}, {"features", "classes"}};
  if (!softmax) head.emplace_back("samples", 2048);
  model.add(softmax ? "linear" : "nce", head).set(changes);
  const convolt::Dataset data{.train = examples_of(text, model.input()[0], false),
                              .test = examples_of(text, model.input()[0], true)};

  const std::vector<float> logs = unigram(data.train.labels, words);
  double loss = 0;
  for (const int label : data.test.labels) loss -= logs[label];
  std::cout << text.size() << " words of " << words << " kinds\n"
            << "unigram: perplexity " << std::exp(loss / data.test.size()) << '\n';

  convolt::Network network(model);
  network.set_parameter("head.bias", convolt::Tensor::from(logs, {words}));
  const auto report = [](const convolt::EpochResult& epoch) {
    std::cout << "epoch " << epoch.epoch << ": perplexity " << std::exp(epoch.held_out.loss)
              << " in " << epoch.seconds << " s\n"
              << std::flush;
  };
  convolt::train(network, data, {.on_epoch = report});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
