#include "support/random_model.hpp"

#include <fmt/core.h>

#include "core/random.hpp"

namespace convolt::test {
namespace {

class Writer {
 public:
  Writer(int seed, Family family) : random_(seed, RandomUse::filler), family_(family) {}

  std::string write() {
    const int input_channels = channels_;
    const int input_side = side_;
    conv(pick({8, 16, 24}), 3);
    for (int parts = pick({3, 4, 5}); parts > 0; --parts) {
      if (family_ == Family::irregular) irregular_window();
      if (family_ == Family::modern || family_ == Family::cropped) {
        modern_block();
        continue;
      }
      switch (pick({0, 1, 2, 2, 3, 4, 5})) {
        case 0: conv_with_epilogue(pick({6, 16, 32})); break;
        case 1: pooled_conv(); break;
        case 2: residual_block(); break;
        case 3: concatenation(); break;
        case 4:
          add(fmt::format("conv: {{channels: {0}, groups: {0}, kernel: 3, padding: 1", channels_));
          break;
        default: add("dropout: {p: 0.2");
      }
    }
    if (family_ == Family::cropped) crop();
    if (pick({false, true})) add("global_avg_pool: {");
    add("flatten: {");
    add("linear: {features: 10");
    return fmt::format("input: [{}, {}, {}]\nlayers:\n{}", input_channels, input_side,
                       input_side + (family_ == Family::irregular ? 3 : 0), text_);
  }

 private:
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size(), random_.at(draws_++).word[0])];
  }

  /// `start` is a layer without the end of its keys.
  void add(const std::string& start) {
    last_ = fmt::format("l{}", layers_++);
    text_ += fmt::format("  - {}{}name: {}}}\n", start, start.back() == '{' ? "" : ", ", last_);
  }

  void conv(int channels, int kernel, bool bias = true) {
    channels_ = channels;
    add(fmt::format("conv: {{channels: {}, kernel: {}, padding: same, bias: {}", channels, kernel,
                    bias));
  }

  void activation() {
    add(fmt::format("{}: {{", pick({"relu", "relu", "relu6", "gelu", "tanh", "silu", "elu"})));
  }

  void normalized_conv(int channels) {
    const bool normalizes = pick({true, true, false});
    conv(channels, pick({1, 3}), !normalizes);
    if (normalizes) add("batch_norm: {");
  }

  void conv_with_epilogue(int channels) {
    normalized_conv(channels);
    activation();
  }

  void pooled_conv() {
    conv(pick({16, 32}), 3);
    if (pick({false, true})) activation();
    if (side_ < 4) return;
    side_ /= 2;
    add(fmt::format("{}: {{kernel: 2", pick({"max_pool", "max_pool", "avg_pool"})));
    if (pick({false, true})) activation();
  }

  /// Halves the height, rounding up, and leaves the width at least as large.
  void irregular_window() {
    if (side_ < 4) return;
    side_ = (side_ + 1) / 2;
    const std::string window = fmt::format("kernel: 3, stride: [2, {}], padding: 1", pick({1, 2}));
    const bool pools = pick({false, true});
    add(fmt::format("conv: {{channels: {}, groups: {}, {}", channels_, pick({1, 1, channels_}),
                    pools ? "kernel: [1, 2], padding: same" : window));
    if (pick({false, true})) add("batch_norm: {");
    activation();
    if (pools) add(fmt::format("{}: {{{}", pick({"max_pool", "max_pool", "avg_pool"}), window));
  }

  void residual_block() {
    const std::string start = last_;
    const int channels = channels_;
    conv_with_epilogue(pick({8, 16}));
    normalized_conv(channels);
    add(fmt::format("add: {{from: [{}, {}]", start, last_));
    if (pick({true, true, false})) activation();
  }

  /// Mostly layers that have a formula, in orders that make regions of many kinds.
  void modern_block() {
    const std::string start = last_;
    const int channels = channels_;
    for (int layers = pick({1, 2, 3, 4}); layers > 0; --layers) {
      const std::string before = last_;
      switch (pick({0, 0, 1, 1, 2, 3, 4, 5})) {
        case 0:
          add(fmt::format("{}: {{", pick({"hardswish", "mish", "prelu", "gelu", "silu", "tanh"})));
          break;
        case 1:
          add(pick({"layer_norm: {", "layer_scale: {factor: 0.7", "drop_path: {p: 0.3"}));
          break;
        case 2: add(fmt::format("linear: {{features: {}, per_position: true", channels)); break;
        case 3: add(fmt::format("attention: {{heads: {}", pick({1, 2, 4}))); break;
        case 4: add(fmt::format("add: {{from: [{}, {}]", last_, start)); break;
        default:
          add(pick({"global_avg_pool: {", "global_avg_pool: {", "conv: {channels: 1, kernel: 1"}));
          add(pick({"sigmoid: {", "hardsigmoid: {"}));
          add(fmt::format("mul: {{from: [{}, {}]", before, last_));
      }
    }
    add(fmt::format("{}: {{from: [{}, {}]", pick({"add", "add", "mul"}), last_, start));
  }

  /// Ends in a part of a split, or in the sum of two parts.
  void crop() {
    const std::string start = last_;
    add(fmt::format("linear: {{features: {}, per_position: true", channels_));
    add(pick({"gelu: {", "layer_norm: {", "drop_path: {p: 0.3", "dropout: {p: 0.2"}));
    if (pick({false, true})) add(fmt::format("add: {{from: [{}, {}]", last_, start));
    const int size = pick({1, 1, 3});
    add(fmt::format("split: {{axis: {}, sizes: [{}, {}, {}, {}]", pick({2, 3}), size, size,
                    side_ - 3 * size, size));
    const std::string part = fmt::format("{}.{}", last_, pick({0, 1, 3}));
    add(fmt::format("add: {{from: [{}, {}]", part, pick({part, part, part, last_ + ".0"})));
  }

  void concatenation() {
    const std::string start = last_;
    const int channels = channels_;
    conv_with_epilogue(8);
    add(fmt::format("concat: {{from: [{}, {}]", last_, start));
    channels_ += channels;
  }

  Random random_;
  Family family_;
  int draws_ = 0;
  int layers_ = 0;
  int channels_ = pick({1, 3, 8});
  int side_ = pick({10, 11, 12});
  std::string last_;
  std::string text_;
};

}  // namespace

Model random_model(int seed, Family family) { return Model::parse(Writer(seed, family).write()); }

}  // namespace convolt::test
