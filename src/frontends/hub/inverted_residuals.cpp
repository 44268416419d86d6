#include "frontends/hub/inverted_residuals.hpp"

#include <fmt/core.h>

#include <cmath>
#include <functional>
#include <utility>

namespace convolt {
namespace {

/// To a multiple of 8, but never down by more than a tenth.
int rounded(double channels) {
  const int nearest = std::max(8, static_cast<int>(channels + 4) / 8 * 8);
  return nearest < 0.9 * channels ? nearest + 8 : nearest;
}

/// Alike blocks, of which only the first has the stride.
struct Blocks {
  int stage;
  int count;
  int kernel;
  int stride;
  double expansion;  ///< With 1, a block starts with its depthwise convolution.
  int channels;
  bool excites = false;
  const char* activation = nullptr;  ///< If it isn't the network's.
};

/// Writes the text of a model file.
class Writer {
 public:
  /// MobileNetV3 has a squeeze-and-excitation of its own.
  Writer(const char* activation, double width, bool is_v3 = false)
      : activation_(activation), width_(width), is_v3_(is_v3) {}

  int scaled(int channels) const { return rounded(channels * width_); }
  void add(const std::string& layer) { layers_ += fmt::format("      - {}\n", layer); }
  void activate() { add(activation_); }

  void conv_and_norm(const std::string& conv, const std::string& norm, int channels, int kernel = 1,
                     int stride = 1, int groups = 1) {
    add(
        fmt::format("conv: {{name: {}, channels: {}, kernel: {}, stride: {}, padding: {}, groups: "
                    "{}, bias: false}}",
                    conv, channels, kernel, stride, kernel / 2, groups));
    add(fmt::format("batch_norm: {{name: {}}}", norm));
    channels_ = channels;
  }

  void stem(int channels) {
    conv_and_norm("conv_stem", "bn1", channels, 3, 2);
    activate();
  }

  /// Makes the layers that `write` adds a block of their own, and adds that.
  void nest(const std::string& name, const std::function<void()>& write) {
    std::string outer = std::exchange(layers_, "");
    write();
    const std::string block = fmt::format("block{}", ++block_count_);
    blocks_ +=
        fmt::format("  {}:\n    layers:\n{}", block, std::exchange(layers_, std::move(outer)));
    add(name.empty() ? block : fmt::format("{}: {{name: {}}}", block, name));
  }

  void stages(const std::vector<Blocks>& all, double depth = 1) {
    for (int stage = 0; stage <= all.back().stage; ++stage) {
      nest(fmt::format("blocks.{}", stage), [&] {
        for (const Blocks& blocks : all) {
          for (int i = 0; blocks.stage == stage && i < std::ceil(blocks.count * depth); ++i)
            nest("", [&] { block(blocks, i == 0 ? blocks.stride : 1); });
        }
      });
    }
  }

  Model finish() {
    add("flatten");
    add("linear: {name: classifier, features: classes}");
    return Model::parse("blocks:\n" + blocks_ + "layers:\n" + layers_);
  }

 private:
  void block(const Blocks& blocks, int stride) {
    const char* activation = blocks.activation != nullptr ? blocks.activation : activation_;
    const int in = channels_;
    const bool expands = blocks.expansion > 1;
    if (expands) {
      conv_and_norm("conv_pw", "bn1", rounded(in * blocks.expansion));
      add(activation);
    }
    conv_and_norm("conv_dw", expands ? "bn2" : "bn1", channels_, blocks.kernel, stride, channels_);
    add(activation);
    if (blocks.excites) nest("se", [&] { excite(is_v3_ ? rounded(channels_ / 4.0) : in / 4); });
    const char* last = expands ? "bn3" : "bn2";
    conv_and_norm(expands ? "conv_pwl" : "conv_pw", last, scaled(blocks.channels));
    if (stride == 1 && channels_ == in) add(fmt::format("add: {{from: [{}, input]}}", last));
  }

  void excite(int squeezed) {
    add("global_avg_pool");
    add(fmt::format("conv: {{name: conv_reduce, channels: {}, kernel: 1}}", squeezed));
    add(is_v3_ ? "relu" : activation_);
    add(fmt::format("conv: {{name: conv_expand, channels: {}, kernel: 1}}", channels_));
    add(fmt::format("{}: {{name: gate}}", is_v3_ ? "hardsigmoid" : "sigmoid"));
    add("mul: {from: [input, gate]}");
  }

  const char* activation_;
  double width_;
  bool is_v3_;
  std::string blocks_;
  std::string layers_;
  int block_count_ = 0;
  int channels_ = 0;
};

Model with_pooled_head(Writer& net, int channels) {
  net.conv_and_norm("conv_head", "bn2", channels);
  net.activate();
  net.add("global_avg_pool");
  return net.finish();
}

Model mobilenet_v3(double width, const std::vector<Blocks>& blocks, int last_channels,
                   int features) {
  Writer net("hardswish", width, true);
  net.stem(width < 0.75 ? 16 : net.scaled(16));
  net.stages(blocks);
  net.nest(fmt::format("blocks.{}", blocks.back().stage + 1), [&] {
    net.conv_and_norm("0.conv", "0.bn1", net.scaled(last_channels));
    net.activate();
  });
  net.add("global_avg_pool");
  net.add(fmt::format("conv: {{name: conv_head, channels: {}, kernel: 1}}", features));
  net.activate();
  return net.finish();
}

}  // namespace

Model mobilenet_v2(double width) {
  Writer net("relu6", width);
  net.stem(net.scaled(32));
  net.stages({{0, 1, 3, 1, 1, 16},
              {1, 2, 3, 2, 6, 24},
              {2, 3, 3, 2, 6, 32},
              {3, 4, 3, 2, 6, 64},
              {4, 3, 3, 1, 6, 96},
              {5, 3, 3, 2, 6, 160},
              {6, 1, 3, 1, 6, 320}});
  return with_pooled_head(net, std::max(net.scaled(1280), 1280));
}

Model mobilenet_v3_small(double width) {
  return mobilenet_v3(width,
                      {{0, 1, 3, 2, 1, 16, true, "relu"},
                       {1, 1, 3, 2, 4.5, 24, false, "relu"},
                       {1, 1, 3, 1, 3.67, 24, false, "relu"},
                       {2, 1, 5, 2, 4, 40, true},
                       {2, 2, 5, 1, 6, 40, true},
                       {3, 2, 5, 1, 3, 48, true},
                       {4, 3, 5, 2, 6, 96, true}},
                      576, 1024);
}

Model mobilenet_v3_large(double width) {
  return mobilenet_v3(width,
                      {{0, 1, 3, 1, 1, 16, false, "relu"},
                       {1, 1, 3, 2, 4, 24, false, "relu"},
                       {1, 1, 3, 1, 3, 24, false, "relu"},
                       {2, 3, 5, 2, 3, 40, true, "relu"},
                       {3, 1, 3, 2, 6, 80},
                       {3, 1, 3, 1, 2.5, 80},
                       {3, 2, 3, 1, 2.3, 80},
                       {4, 2, 3, 1, 6, 112, true},
                       {5, 3, 5, 2, 6, 160, true}},
                      960, 1280);
}

Model efficientnet(double width, double depth) {
  Writer net("silu", width);
  net.stem(net.scaled(32));
  net.stages({{0, 1, 3, 1, 1, 16, true},
              {1, 2, 3, 2, 6, 24, true},
              {2, 2, 5, 2, 6, 40, true},
              {3, 3, 3, 2, 6, 80, true},
              {4, 3, 5, 1, 6, 112, true},
              {5, 4, 5, 2, 6, 192, true},
              {6, 1, 3, 1, 6, 320, true}},
             depth);
  return with_pooled_head(net, net.scaled(1280));
}

}  // namespace convolt
